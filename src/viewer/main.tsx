import { render } from 'preact'
import { watchServer } from './api/connection.js'
import { App } from './app.js'
import { guardDoubleClicks } from './controls/double-click.js'
import { listenToKeys } from './navigation/keys.js'
import { keepPlaces } from './navigation/place.js'
import { restoreTheme } from './navigation/top-bar.js'

restoreTheme()
keepPlaces()
listenToKeys()
guardDoubleClicks()
watchServer()
render(<App />, document.body)
