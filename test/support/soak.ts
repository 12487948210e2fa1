import { test } from 'vitest'

/** `npm run test:soak` runs the same tests at full size. */
export const isSoak = import.meta.env.MODE === 'soak'

export const sized = ({ quick, soak }) => (isSoak ? soak : quick)

/** A test that takes seconds at any size. */
export const soakTest = test.runIf(isSoak)
