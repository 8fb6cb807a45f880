#pragma once

#include <string_view>

namespace encoding::detail::program::interact::page {

/// The list of pictures, with the state of each.
inline constexpr std::string_view picture_list_js = R"js(
import {$, make, setAttributes, setText} from './dom.js';
import {damageOf, progress} from './progress.js';
import {state} from './state.js';

// The browser lays out only the groups that are in sight, which keeps a long list quick.
const groupSize = 100;

const rows = [];  // {element, looks}
const positions = new Map();  // by id
let notable = [];  // the positions that had more to show than a name and a tick
let shownPosition = -1;
const saved = new Set();

function drawRow(position) {
  const picture = state.pictures[position];
  const row = rows[position];
  const damage = damageOf(picture);
  const kind = damage ? 'damaged' : picture.labelled ? 'saved' : 'unlabelled';
  const isReady = !damage && progress.ready.has(picture.id);
  const isSelected = position === state.position;
  const looks = [kind, isReady, isSelected, damage].join();
  if (row.looks === looks) return;
  row.looks = looks;
  if (picture.labelled) saved.add(position);
  const title = `${picture.name}: ${damage ?? kind}${isReady ? ', ready for the model' : ''}`;
  setAttributes(row.element, {class: kind, title, 'aria-selected': isSelected});
  row.element.replaceChildren(picture.name);
  if (isReady) row.element.prepend(make('small', {textContent: 'ready'}));
  if (damage) row.element.append(make('p', {textContent: damage}));
}

export function listPictures(onChoose) {
  state.pictures.forEach(({id}, position) => {
    if (position % groupSize === 0) $('pictures').append(make('div'));
    const element = make('div', {onclick: () => onChoose(position)});
    $('pictures').lastChild.append(setAttributes(element, {role: 'option'}));
    rows.push({element});
    positions.set(id, position);
    drawRow(position);
  });
}

// It runs in every frame, so it visits only the rows that can have changed.
export function drawPictureList() {
  const damaged = new Set([...progress.damaged.keys(), ...progress.refused.keys()]);
  const earlier = notable;
  notable = [state.position, ...[...progress.ready, ...damaged].map(id => positions.get(id))]
      .filter(position => rows[position]);
  for (const position of [...earlier, ...notable]) drawRow(position);
  setText($('tally'), `${saved.size} of ${rows.length} saved` +
                      (damaged.size > 0 ? `, ${damaged.size} damaged` : ''));
  if (shownPosition !== state.position) {
    rows[state.position].element.scrollIntoView({block: 'nearest'});
  }
  shownPosition = state.position;
}
)js";

}  // namespace encoding::detail::program::interact::page
