import { ensure } from '../model/ensure.js'
import type { Part } from '../model/message.js'

export type Media = Extract<Part, { type: 'media' }>

const IMAGE_TYPES = ['image/png', 'image/jpeg', 'image/gif', 'image/webp'] as const

/** The images that every API and every browser takes. */
export type ImageType = (typeof IMAGE_TYPES)[number]

/** How the base64 of each kind of file starts. */
const SIGNATURES = Object.entries({
  iVBORw0KGgo: 'image/png',
  '/9j/': 'image/jpeg',
  R0lGOD: 'image/gif',
  JVBERi0: 'application/pdf',
})

/** The readers leave a data URL with parameters, such as a file name, as a link: unpacking it there would change keys. */
function contentOf(media: Media): Pick<Media, 'mediaType' | 'data'> {
  const { url = '' } = media
  const head = url.startsWith('data:') ? url.slice(0, url.indexOf(',') + 1) : ''
  if (!head.endsWith(';base64,')) return media
  return { mediaType: head.slice('data:'.length, head.indexOf(';')) || media.mediaType, data: url.slice(head.length) }
}

/** The bytes win over the label, since Anthropic refuses an image whose label is wrong. */
export function mediaTypeOf(media: Media): string | undefined {
  const { mediaType, data } = contentOf(media)
  const sniffed = SIGNATURES.find(([start]) => data?.startsWith(start))?.[1]
  const mayBeWebp = mediaType === undefined || mediaType === 'image/*'
  return sniffed ?? (mayBeWebp && data?.startsWith('UklGR') ? 'image/webp' : mediaType)
}

export function isImageType(type: string | undefined): type is ImageType {
  return IMAGE_TYPES.includes(type as ImageType)
}

/** A cached image is sent again at each turn, and is long to check. */
const isBase64 = new WeakMap<Media, boolean>()

export function base64Of(media: Media): string | undefined {
  const { data } = contentOf(media)
  return data && ensure(isBase64, media, () => !/[^A-Za-z\d+/=]/.test(data)) ? data : undefined
}

/** An address that an API can fetch. */
export function webUrlOf({ url }: Media): string | undefined {
  return url && /^https?:\/\//i.test(url) && URL.canParse(url) ? url : undefined
}

/** A link with no label comes from an image block: every format labels its other files. */
export function imageUrlOf(media: Media): string | undefined {
  const { mediaType = 'image/*' } = media
  return mediaType === 'image/*' || isImageType(mediaType) ? webUrlOf(media) : undefined
}

export function inlineImageOf(media: Media): string | undefined {
  const type = mediaTypeOf(media)
  const data = isImageType(type) && base64Of(media)
  return data ? `data:${type};base64,${data}` : undefined
}

/** Stands in for media that cannot be sent or shown. */
export function describeMedia(media: Media): string {
  return `[${['Attachment', mediaTypeOf(media), webUrlOf(media)].filter(Boolean).join(' ')}]`
}
