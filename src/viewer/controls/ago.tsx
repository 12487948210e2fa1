import type { VNode } from 'preact'
import { ago, moment } from '../wording.js'

export function Ago({ time }: { time: string }): VNode {
  return (
    <time dateTime={time} title={moment(time)}>
      {ago(time)}
    </time>
  )
}
