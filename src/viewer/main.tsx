import { render } from 'preact'
import { App } from './app.js'
import { guardDoubleClicks } from './controls/double-click.js'
import { restoreTheme } from './navigation/top-bar.js'

restoreTheme()
guardDoubleClicks()
render(<App />, document.body)
