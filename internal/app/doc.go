// Package app holds no code itself. The packages below it are all that a front
// end needs besides its own input and output: they parse no flags and print nothing.
//
// A front end makes a stores.Opener, whose notify.Listener hears warnings and
// progress, and passes it or the store that it opens to a function such as
// record.Run or catalog.List. That returns a result, which marshals to the JSON of
// the command line, or an error that package fault sorts. A result with an Err
// method can tell of a failure, as when a check finds damage: show it, then call Err.
package app
