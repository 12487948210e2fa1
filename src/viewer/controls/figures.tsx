import type { ComponentChildren, VNode } from 'preact'

export function Figures({ figures }: { figures: [label: string, value: ComponentChildren][] }): VNode {
  return (
    <dl class="figures">
      {figures.map(([label, value]) => (
        <div key={label}>
          <dt>{label}</dt>
          <dd>{value}</dd>
        </div>
      ))}
    </dl>
  )
}
