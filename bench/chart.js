const WIDTH = 640
const LEFT = 112
/** Room for the label of the longest bar. */
const RIGHT = 56
const ROW = 24
const HEADING = 34

// An image cannot see the theme of the page around it, so these are mid tones that stand out on white and on black.
const INK = '#747d88'
const OURS = '#2f81f7'
const THEIRS = '#8c959f'

const text = (x, y, content, attributes = '') => `<text x="${x}" y="${y}"${attributes}>${content}</text>`

function bar({ name, share }, y, scale) {
  const isOurs = name === 'journal'
  const emphasis = isOurs ? ` fill="${OURS}" font-weight="600"` : ''
  const width = Math.max(1, Math.round(share * scale))
  return [
    text(LEFT - 10, y + 13, name, ` text-anchor="end"${emphasis}`),
    `<rect x="${LEFT}" y="${y}" width="${width}" height="17" rx="2" fill="${isOurs ? OURS : THEIRS}"/>`,
    text(LEFT + width + 6, y + 13, `${Math.round(share * 100)}%`, emphasis),
  ]
}

/** Bars of each store's rate as a share of bare, with a panel of `{ title, shares }` for each workload. */
export function chart(panels) {
  const largest = Math.max(...panels.flatMap(({ shares }) => shares.map(({ share }) => share)))
  const scale = (WIDTH - LEFT - RIGHT) / largest
  const caption = 'Durable appends per second, as a share of bare SQLite'
  const shapes = [text(8, 20, caption, ' font-size="15" font-weight="600"')]
  let y = 24
  for (const { title, shares } of panels) {
    y += HEADING
    shapes.push(text(LEFT, y - 9, title, ' font-weight="600"'))
    for (const share of shares.toSorted((a, b) => b.share - a.share)) {
      shapes.push(...bar(share, y, scale))
      y += ROW
    }
  }
  const size = `width="${WIDTH}" height="${y + 4}" viewBox="0 0 ${WIDTH} ${y + 4}"`
  const style = `font-family="system-ui, sans-serif" font-size="13" fill="${INK}"`
  const body = [`<title>${caption}</title>`, ...shapes].join('\n  ')
  return `<svg xmlns="http://www.w3.org/2000/svg" role="img" ${size} ${style}>\n  ${body}\n</svg>\n`
}
