#pragma once

#include <string_view>

namespace encoding::detail::program::interact::page {

/// Shorthands for finding and making elements.
inline constexpr std::string_view dom_js = R"js(
export const $ = id => document.getElementById(id);

export const make = (tag, properties) => Object.assign(document.createElement(tag), properties);

export function setAttributes(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return element;
}

export const makeSvg = (tag, attributes) =>
    setAttributes(document.createElementNS('http://www.w3.org/2000/svg', tag), attributes);

// Setting the same text again would make a screen reader repeat it, and would end a selection.
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}
)js";

}  // namespace encoding::detail::program::interact::page
