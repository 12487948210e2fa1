import type { VNode } from 'preact'
import { useState } from 'preact/hooks'
import type { Part } from '../../index.js'
import { WEB_ADDRESS } from './render-markdown.js'

type Media = Extract<Part, { type: 'media' }>

/** How the base64 of each kind of image starts. The bytes decide, since a label can lie. */
const SIGNATURES = Object.entries({ iVBORw0KGgo: 'png', '/9j/': 'jpeg', R0lGOD: 'gif', UklGR: 'webp' })

/** Only an image that the journal holds is shown: loading another would tell its host who reads the session. */
export function MediaView({ media: { data, url, mediaType } }: { media: Media }): VNode {
  const [enlarged, setEnlarged] = useState(false)
  const kind = SIGNATURES.find(([start]) => data?.startsWith(start))?.[1]
  if (kind && !mediaType?.startsWith('audio/')) {
    return (
      <button type="button" class="image" aria-pressed={enlarged} onClick={() => setEnlarged(!enlarged)}>
        <img src={`data:image/${kind};base64,${data}`} alt="Attachment" />
      </button>
    )
  }
  return (
    <p class="attachment">
      {url ? 'Attachment, not loaded' : 'Attachment'} {mediaType && `(${mediaType}) `}
      {url && WEB_ADDRESS.test(url) && (
        <a href={url} target="_blank" rel="noreferrer">
          {url}
        </a>
      )}
    </p>
  )
}
