import type { VNode } from 'preact'
import { useEffect, useLayoutEffect, useState } from 'preact/hooks'
import { type Address, setOptions } from '../navigation/address.js'

const TYPING_PAUSE_MS = 200

/** Each control edits the option of the address that has its name. */
interface ControlProps {
  address: Address
  name: string
  label: string
}

export function Choice({ address, name, label, choices }: ControlProps & { choices: [string, string][] }): VNode {
  const value = address.options[name] ?? ''
  return (
    <select aria-label={label} value={value} onChange={(event) => setOptions({ [name]: event.currentTarget.value })}>
      {choices.map(([choice, text]) => (
        <option key={choice} value={choice}>
          {text}
        </option>
      ))}
    </select>
  )
}

export function Switch({ address, name, label }: ControlProps): VNode {
  return (
    <label class="switch">
      <input
        type="checkbox"
        checked={!!address.options[name]}
        onChange={(event) => setOptions({ [name]: event.currentTarget.checked ? 'true' : undefined })}
      />
      {label}
    </label>
  )
}

interface FieldProps extends ControlProps {
  type?: 'search' | 'date'
}

export function Field({ address, name, label, type = 'search' }: FieldProps): VNode {
  const value = address.options[name] ?? ''
  const [typed, setTyped] = useState<string>()
  useLayoutEffect(() => setTyped((text) => (text === value ? undefined : text)), [value, typed])
  useEffect(() => {
    const timer = setTimeout(() => typed === undefined || setOptions({ [name]: typed }), TYPING_PAUSE_MS)
    return () => clearTimeout(timer)
  }, [typed])
  const input = (
    <input
      type={type as 'search'}
      aria-label={label}
      placeholder={label}
      value={typed ?? value}
      onInput={(event) => setTyped(event.currentTarget.value)}
      onKeyDown={(event) => event.key === 'Enter' && event.currentTarget.blur()}
    />
  )
  if (type === 'search') return input
  // A date shows no placeholder.
  return (
    <div class="day">
      {label}
      {input}
    </div>
  )
}
