import MarkdownIt from 'markdown-it'

export const WEB_ADDRESS = /^https?:\/\//i

const markdown = new MarkdownIt({ html: false, linkify: true, breaks: true })
const { escapeHtml } = markdown.utils
const { rules } = markdown.renderer
const NEW_TAB = 'target="_blank" rel="noreferrer"'

// File names such as main.rs and setup.py would pass for hosts.
markdown.linkify.set({ fuzzyLink: false, fuzzyEmail: false })

/** Anything but a web address, such as a path in the agent's project, only shows as a tooltip. */
function openLink(address: string): string {
  const escaped = escapeHtml(address)
  return WEB_ADDRESS.test(address) ? `<a href="${escaped}" title="${escaped}" ${NEW_TAB}>` : `<a title="${escaped}">`
}

rules.link_open = (tokens, index) => openLink(String(tokens[index]?.attrGet('href')))

rules.image = (tokens, index) => {
  const image = tokens[index]
  return `${openLink(String(image?.attrGet('src')))}[Image: ${escapeHtml(image?.content || 'not loaded')}]</a>`
}

// The viewer's content security policy forbids the style attribute that aligns a cell.
rules.th_open = rules.td_open = (tokens, index) => {
  const cell = tokens[index]
  return `<${cell?.tag} align="${String(cell?.attrGet('style') ?? 'left').replace('text-align:', '')}">`
}

/** A table's short rows are filled up, so a few kilobytes can ask for enough cells to freeze the page. */
const MOST_GROWTH = 40

/** An answer as HTML, for the viewer and the export. Markup in it stays text, and nothing in the result loads anything. */
export function renderMarkdown(text: string): string {
  const html = markdown.render(text)
  return html.length > text.length * MOST_GROWTH ? `<pre>${escapeHtml(text)}</pre>` : html
}
