#pragma once

#include <string_view>

namespace encoding::detail::program::interact::page {

/// The keyboard.
inline constexpr std::string_view keys_js = R"js(
import {chooseClass} from './class_list.js';
import {commands} from './commands.js';
import {$} from './dom.js';
import {cancelDrag, holdSpace} from './pointer.js';
import {act, changed, state} from './state.js';

const commandNames = new Map(Object.entries({
  m: 'model', b: 'brush', e: 'eraser', p: 'polygon', '[': 'smaller', ']': 'larger',
  enter: 'finish', escape: 'drop', z: 'undo', y: 'redo', s: 'save',
  arrowleft: 'previous', arrowright: 'next', n: 'offered',
  a: 'accept', x: 'discard', r: 'propose',
  f: 'fit', '+': 'zoomIn', '=': 'zoomIn', '-': 'zoomOut', '?': 'help',
}));

// Keys that act for as long as they are held.
const holders = new Map([[' ', holdSpace], ['h', isHeld => { state.hidesLabels = isHeld; }]]);

// Escape ends the most recent thing only, so closing the shortcuts drops no work.
function escape() {
  if (cancelDrag()) return;
  if ($('shortcuts').hidden) commands.drop();
  else commands.help();
}

function commandFor(key, {shiftKey, repeat}) {
  if (holders.has(key)) return () => holders.get(key)(true);
  if (/^\d$/.test(key)) return () => act(() => chooseClass(Number(key)));
  if (key === 'escape') return escape;
  if (key === 'z' && shiftKey) return commands.redo;
  // A held arrow would queue pictures faster than they load, and run on after it is released.
  const opensPicture = key.startsWith('arrow') || key === 'n' || key === 'r';
  if (opensPicture && repeat && state.actionsWaiting > 0) return () => {};
  return commands[commandNames.get(key)];
}

function isForTheBrowser(key, event) {
  if (event.target === $('new-class')) return true;
  if (key === 'enter' || key === ' ') return event.target.matches('button:focus-visible');
  if (key === '[' || key === ']') return event.metaKey;  // Many keyboards need Alt for these.
  return event.altKey || ((event.ctrlKey || event.metaKey) && !['z', 'y', 's'].includes(key));
}

addEventListener('keydown', event => {
  const key = event.key?.toLowerCase() ?? '';  // A form's autofill sends no key.
  if (key === 'escape' && event.target === $('new-class')) return event.target.blur();
  const command = !isForTheBrowser(key, event) && commandFor(key, event);
  if (!command) return;
  event.preventDefault();
  command();
  changed();
});

addEventListener('keyup', event => {
  holders.get(event.key?.toLowerCase())?.(false);
  changed();
});

// The release of a key goes to the window that has the focus by then.
addEventListener('blur', () => {
  for (const hold of holders.values()) hold(false);
  changed();
});

// A button that the mouse has pressed gives up the focus, or Enter and Space would press it again.
addEventListener('click', event => {
  if (event.detail > 0 && document.activeElement !== $('new-class')) document.activeElement?.blur();
});
)js";

}  // namespace encoding::detail::program::interact::page
