import { render } from 'preact'
import { App } from './app.js'
import { restoreTheme } from './navigation/theme.js'

restoreTheme()
render(<App />, document.body)
