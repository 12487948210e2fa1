import { test } from 'vitest'

/** `npm run test:soak` runs the same tests at full size. */
export const isSoak = import.meta.env.MODE === 'soak'

/** The soak's size must take in every case of the quick one. */
export const sized = ({ quick, soak }) => (isSoak ? soak : quick)

/** A test that takes seconds at any size. A whole file of them is named in vitest.config.ts. */
export const soakTest = test.runIf(isSoak)
