export const code = (text) => (text.includes('`') ? `\`\` ${text} \`\`` : `\`${text}\``)

/** As GitHub makes one of a heading. */
export const anchorOf = (heading) =>
  heading
    .toLowerCase()
    .replace(/[^\p{L}\p{N} _-]/gu, '')
    .replaceAll(' ', '-')

/** Leaves out a column that is empty in every row, and gives nothing for no rows. */
export function table(titles, rows) {
  const shown = titles.map((_, column) => rows.some((row) => row[column]))
  const line = (cells) => {
    const texts = cells.filter((_, column) => shown[column]).map((cell) => (cell || '').replace(/\s+/g, ' '))
    return `| ${texts.map((text) => text.replaceAll('|', '\\|')).join(' | ')} |`
  }
  return rows.length > 0 && [titles, titles.map(() => '---'), ...rows].map(line).join('\n')
}

/** Blocks may be nested in lists, and empty ones are left out. A page of the manual that a block names becomes a link. */
export function page(title, blocks) {
  const notice = '<!-- `npm run surface` writes this page from the source. Change it there. -->'
  const text = [`# ${title}`, notice, blocks].flat(Infinity).filter(Boolean).join('\n\n')
  return `${text.replace(/(?<![\w/`([])docs\/((?:[\w-]+\/)?([\w-]+\.md(?:#[\w-]+)?))/g, '[$2](../$1)')}\n`
}
