import { Argument } from 'commander'
import { parseEach, parseText } from './parse-value.js'

export const ONE_ID: Argument = new Argument('<id>', "the session's id, or the start of it").argParser(parseText)

export const ID_LIST: Argument = new Argument('<id...>', "the sessions' ids, or the start of each").argParser(parseEach)
