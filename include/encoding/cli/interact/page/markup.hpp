#pragma once

#include <string_view>

namespace encoding::detail::program::interact::page {

/// The page's elements. The scripts fill in the pictures and the classes.
inline constexpr std::string_view markup = R"html(<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Annotate</title>
<link rel="stylesheet" href="page.css">
<aside>
  <div class="row">
    <button id="previous" title="Left arrow">&larr; Previous</button>
    <button id="next" title="Right arrow">Next &rarr;</button>
  </div>
  <button id="offered">Next to label <kbd>N</kbd></button>
  <div id="pictures" role="listbox" aria-label="Pictures"></div>
  <p id="tally"></p>
  <section id="learning" hidden>
    <p id="learned"></p><p id="score"></p>
    <div class="row">
      <button id="propose">Propose <kbd>R</kbd></button>
      <button id="saveModel" title="As weights for encoding-segment">Save model</button>
    </div>
    <p id="model-file"></p>
  </section>
</aside>
<main>
  <header><b id="name"></b>
    <span id="proposal" hidden>A proposal: correct it, then
      <button id="accept">Accept <kbd>A</kbd></button>
      <button id="discard">Discard <kbd>X</kbd></button></span>
    <span id="status" role="status"></span></header>
  <div id="stage">
    <canvas id="picture"></canvas><canvas id="overlay"></canvas>
    <svg><rect id="frame"/><g id="marks"/></svg>
  </div>
  <footer><span id="hint"></span><span id="place"></span></footer>
  <table id="shortcuts" hidden>
    <tr><th colspan="2">Model <kbd>M</kbd>
    <tr><td>left click, right click<td>add to the object, remove from it
    <tr><td>left drag<td>put a box around the object (SAM)
    <tr><th colspan="2">Brush <kbd>B</kbd> and eraser <kbd>E</kbd>
    <tr><td>left drag, right drag<td>paint, erase
    <tr><td><kbd>[</kbd> <kbd>]</kbd><td>smaller, larger
    <tr><th colspan="2">Polygon <kbd>P</kbd>
    <tr><td>left click, right click<td>add a corner, remove the last one
    <tr><td>double click, or the first corner<td>finish
    <tr><th colspan="2">Labels
    <tr><td><kbd>0</kbd> to <kbd>9</kbd><td>choose the class; the background erases
    <tr><td><kbd>Enter</kbd> <kbd>Esc</kbd><td>finish the object or polygon, drop it
    <tr><td><kbd>Z</kbd> <kbd>Y</kbd><td>undo, redo
    <tr><td><kbd>S</kbd><td>save, the unfinished object included
    <tr><td><kbd>A</kbd> <kbd>X</kbd> <kbd>R</kbd><td>accept the proposal, discard it, ask for one
    <tr><th colspan="2">View
    <tr><td>wheel, <kbd>+</kbd> <kbd>-</kbd><td>zoom
    <tr><td>middle drag, <kbd>Space</kbd> and drag<td>pan
    <tr><td><kbd>F</kbd><td>fit the picture
    <tr><td>hold <kbd>H</kbd><td>hide the labels
    <tr><td><kbd>&larr;</kbd> <kbd>&rarr;</kbd><td>save, and go to another picture
    <tr><td><kbd>N</kbd><td>save, and go to the picture that is best labelled next
  </table>
</main>
<aside>
  <div id="tools" class="grid" role="group" aria-label="Tool">
    <button id="model">Model <kbd>M</kbd></button>
    <button id="polygon">Polygon <kbd>P</kbd></button>
    <button id="brush">Brush <kbd>B</kbd></button>
    <button id="eraser">Eraser <kbd>E</kbd></button>
  </div>
  <label title="[ and ]"><span id="size-text"></span><input id="size" type="range" min="0"></label>
  <label>Opacity <input id="opacity" type="range" min="0" max="1" step="0.05" value="0.5"></label>
  <div id="classes" role="radiogroup" aria-label="Class"></div>
  <form id="add" class="row">
    <input id="new-class" placeholder="New class" aria-label="New class" required>
    <button>Add</button>
  </form>
  <div class="grid">
    <button id="finish">Finish <kbd>Enter</kbd></button>
    <button id="drop">Drop <kbd>Esc</kbd></button>
    <button id="undo">Undo <kbd>Z</kbd></button>
    <button id="redo">Redo <kbd>Y</kbd></button>
    <button id="save">Save <kbd>S</kbd></button>
    <button id="fit">Fit <kbd>F</kbd></button>
  </div>
  <button id="help" aria-controls="shortcuts">Shortcuts <kbd>?</kbd></button>
</aside>
<script type="module" src="start.js"></script>
</html>
)html";

}  // namespace encoding::detail::program::interact::page
