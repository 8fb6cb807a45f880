#pragma once

#include <string_view>

namespace encoding::detail::program::interact::page {

/// The lines and dots that the tools show over the picture, in the stage's coordinates.
inline constexpr std::string_view marks_js = R"js(
import {$, makeSvg, setAttributes} from './dom.js';
import {state} from './state.js';
import {viewport} from './viewport.js';

export const pointList = points => points.map(({x, y}) => `${x},${y}`).join(' ');

export const dot = ({x, y}, radius, kind) =>
    makeSvg('circle', {cx: x, cy: y, r: radius, class: kind});

// White on a dark rim shows on any picture.
export const outline = (tag, attributes) =>
    [makeSvg(tag, {...attributes, class: 'shadow'}), makeSvg(tag, attributes)];

export function drawMarks(marks) {
  const {left, top, scale} = viewport;
  const {width, height} = state.open ?? {width: 0, height: 0};
  setAttributes($('frame'), {x: left, y: top, width: width * scale, height: height * scale});
  $('marks').replaceChildren(...marks);
}
)js";

}  // namespace encoding::detail::program::interact::page
