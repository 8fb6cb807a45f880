#pragma once

#include <string_view>

namespace encoding::detail::program::interact::page {

/// The list of classes, and the form that adds one.
inline constexpr std::string_view class_list_js = R"js(
import {$, make} from './dom.js';
import {requestJson} from './server.js';
import {act, state} from './state.js';

export function chooseClass(index) {
  if (!state.legend || index >= state.legend.classes.length) return;
  state.chosenClass = index;
  state.open?.labelMap.setDraftLabel(index);
  const button = $('classes').querySelectorAll('input')[index];
  button.checked = true;
  button.parentElement.scrollIntoView({block: 'nearest'});
}

// The choice follows the class's name, as its number may have changed.
export function listClasses(legend) {
  const chosenName = state.legend?.classes[state.chosenClass];
  state.legend = legend;
  $('classes').replaceChildren(...legend.classes.map((name, index) => {
    const label = make('label');
    label.style.borderColor = `rgb(${legend.colors[index]})`;
    const onchange = () => act(() => chooseClass(index));
    label.append(make('input', {type: 'radio', name: 'class', onchange}), ` ${index} ${name}`);
    return label;
  }));
  const found = legend.classes.indexOf(chosenName);
  chooseClass(found >= 0 ? found : Number(legend.background === 0 && legend.classes.length > 1));
}

$('add').onsubmit = event => {
  event.preventDefault();
  if (!state.legend) return;
  const name = $('new-class').value;
  act(async () => {
    const legend = await requestJson('classes', name, {'X-Numbering': state.legend.numbering});
    listClasses(legend);
    chooseClass(legend.added);
    $('new-class').value = '';
    $('new-class').blur();
  });
};
)js";

}  // namespace encoding::detail::program::interact::page
