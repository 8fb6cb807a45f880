#pragma once

#include <string_view>

namespace encoding::detail::program::interact::page {

/// The brush and the eraser.
inline constexpr std::string_view brush_js = R"js(
import {$, makeSvg} from './dom.js';
import {newCoat} from './label_map.js';
import {outline, pointList} from './marks.js';
import {strokeShape} from './shapes.js';
import {actOnShownPicture, state} from './state.js';
import {centreOf, pixelAt, viewport} from './viewport.js';

// Odd, so that the brush is centred on a pixel.
const diameters = [1, 3, 5, 7, 9, 11, 15, 21, 29, 41, 57, 81, 115, 161, 229, 321, 451, 641];
Object.assign($('size'), {max: diameters.length - 1, value: diameters.indexOf(15)});

export const brushDiameter = () => diameters[$('size').valueAsNumber];

// Strokes that wait in the queue, such as behind a slow click. A trace stands in for their paint.
const waitingStrokes = new Set();

function beginStroke(point, erases) {
  const stroke = {pixels: [pixelAt(point)], diameter: brushDiameter()};
  let paintNewPart = () => {};
  let end;
  const ended = new Promise(resolve => { end = resolve; });
  waitingStrokes.add(stroke);
  // The action lasts as long as the stroke, so a key that is pressed meanwhile acts after it.
  actOnShownPicture(async ({labelMap, saver}) => {
    waitingStrokes.delete(stroke);
    saver.holdAutosave();
    labelMap.finishDraft();  // The usual aim of a stroke is to mend what the model has found.
    const coat = newCoat(erases ? state.legend.background : state.chosenClass);
    let last = stroke.pixels[0];
    paintNewPart = () => {
      for (const pixel of stroke.pixels.splice(0)) {
        labelMap.paint(coat, strokeShape(labelMap, last, pixel, stroke.diameter));
        last = pixel;
      }
    };
    paintNewPart();
    await ended;
    labelMap.commit(coat);
  }).then(() => waitingStrokes.delete(stroke));
  return {
    move(next) {
      stroke.pixels.push(pixelAt(next));
      paintNewPart();
    },
    end,
    cancel: end,  // What is painted stays, and can be undone.
  };
}

export const brush = {
  hint: () => 'Drag to paint, and with the right button to erase. [ and ] change the size.',
  press: (point, isLeft) => beginStroke(point, !isLeft),
};

export const eraser = {
  hint: () => 'Drag to paint the background. [ and ] change the size.',
  press: point => beginStroke(point, true),
};

export const isPainting = () => state.tool === 'brush' || state.tool === 'eraser';

export function brushMarks() {
  const marks = [...waitingStrokes].map(({pixels, diameter}) => makeSvg('polyline', {
    points: pointList([pixels[0], ...pixels].map(centreOf)),
    'stroke-width': diameter * viewport.scale,
    class: 'pending',
  }));
  if (!isPainting() || !state.pointer) return marks;
  const {x, y} = centreOf(pixelAt(state.pointer));
  const dashes = state.tool === 'eraser' ? '4 5' : 'none';
  return [...marks, ...outline('circle', {cx: x, cy: y, r: brushDiameter() * viewport.scale / 2,
                                          'stroke-dasharray': dashes})];
}
)js";

}  // namespace encoding::detail::program::interact::page
