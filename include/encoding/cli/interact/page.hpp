#pragma once

// The annotation page. Names of files and classes reach it as JSON, and are only ever set as text.

#include <string_view>

namespace encoding::detail::program::interact {

inline constexpr std::string_view page_html = R"html(<!doctype html>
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
  <select id="pictures" size="8" aria-label="Pictures"></select>
  <div id="classes" role="radiogroup" aria-label="The object's class"></div>
  <form id="add" class="row">
    <input id="new-class" placeholder="New class" aria-label="New class" required>
    <button>Add</button>
  </form>
  <button id="finish">Finish object <kbd>Enter</kbd></button>
  <div class="row">
    <button id="undo">Undo <kbd>Z</kbd></button>
    <button id="save">Save <kbd>S</kbd></button>
  </div>
  <label>Opacity <input id="opacity" type="range" min="0" max="1" step="0.05" value="0.55"></label>
  <label>Zoom <input id="zoom" type="range" min="1" max="8" step="0.25" value="1"></label>
  <p>Left click adds to the object, and right click removes. Digits choose its class; the
    background erases. Finishing an object, or leaving the picture, saves.</p>
</aside>
<main>
  <header><b id="name"></b><span id="status" role="status"></span></header>
  <div id="view"><div id="stage">
    <canvas id="picture"></canvas><canvas id="overlay"></canvas><div id="clicks"></div>
  </div></div>
</main>
<script type="module" src="page.js"></script>
</html>
)html";

inline constexpr std::string_view page_css = R"css(
:root { color-scheme: dark; font: 14px system-ui, sans-serif; }
body { display: flex; height: 100vh; margin: 0; background: #17191c; color: #e4e6e9; }
aside { display: flex; flex: 0 0 240px; flex-direction: column; gap: 8px; min-width: 0;
        padding: 12px; overflow-y: auto; background: #22252a; }
aside p { margin: 0; color: #a4aab3; }
aside > label { display: flex; justify-content: space-between; }
button, #new-class { padding: 6px; font: inherit; }
kbd { color: #a4aab3; }
.row { display: flex; gap: 8px; }
.row > * { flex: auto; min-width: 0; }
#pictures { flex: 1 0 120px; }
#classes { flex: 0 0 auto; max-height: 30vh; overflow-y: auto; }
#classes label { display: block; padding: 3px; border-left: 14px solid; overflow-wrap: anywhere; }
main { display: flex; flex: 1; flex-direction: column; min-width: 0; }
header { display: flex; gap: 16px; justify-content: space-between; padding: 10px 12px; }
#status.error { color: #ff8a80; }
#view { display: flex; flex: 1; overflow: auto; }
#stage { position: relative; flex: none; margin: auto; cursor: crosshair; }
.busy #stage { cursor: progress; }
#stage > * { position: absolute; width: 100%; height: 100%; }
#clicks i { position: absolute; width: 10px; height: 10px; margin: -7px; border: 2px solid white;
            border-radius: 50%; background: #e53935; }
#clicks i.positive { background: #00c853; }
)css";

inline constexpr std::string_view page_script = R"js(
const $ = id => document.getElementById(id);
const make = (tag, properties) => Object.assign(document.createElement(tag), properties);

let folder;
let position = 0;
// The class list: {classes, colors, background, numbering}. Others may change it meanwhile.
let legend;
let chosenClass = -1;
// The open picture: {id, width, height, version, numbering, saved, steps}. A step is the finished
// objects' `labels`, and the current object's `clicks` and `mask`. Undo drops the last step.
let open = null;
const step = () => open.steps.at(-1);

async function request(path, body, headers = {}) {
  // Under the page's own policy, no-referrer, some browsers send the Origin "null", which is refused.
  const post = {method: 'POST', body, referrerPolicy: 'same-origin',
                headers: {'Content-Type': 'application/octet-stream', ...headers}};
  const response = await fetch(path, body === undefined ? {} : post).catch(() => {
    throw new Error('The server does not answer. Start it again; this page keeps your work.');
  });
  if (!response.ok) throw new Error(await response.text());
  return response;
}
const bytesOf = async response => new Uint8Array(await response.arrayBuffer());

// Actions run in the order in which they were asked for, however slow the network is.
let queue = Promise.resolve();
let waiting = 0;
function act(action) {
  ++waiting;
  document.body.classList.add('busy');
  queue = queue.then(async () => {
    let failure;
    try {
      await action();
    } catch (error) {
      failure = error.message;
    }
    draw();
    $('status').classList.toggle('error', Boolean(failure));
    $('status').textContent = failure ?? (isUnsaved() ? 'Not saved' :
                                          folder.pictures[position].labelled ? 'Saved' : '');
    document.body.classList.toggle('busy', --waiting > 0);
  });
}

function composed() {
  const {labels, mask} = step();
  return mask ? labels.map((label, i) => mask[i] ? chosenClass : label) : labels;
}
const isUnsaved = () => open !== null && composed().some((label, i) => label !== open.saved[i]);

function push(next) {
  open.steps.push(next);
  if (open.steps.length > 50) open.steps.shift();
}

async function click(point) {
  const clicks = [...step().clicks, point];
  const mask = await bytesOf(await request(`pictures/${open.id}/clicks`, JSON.stringify(clicks)));
  push({labels: step().labels, clicks, mask});
}

async function save() {
  const labels = composed();
  const response = await request(`pictures/${open.id}/labels`, labels,
                                 {'X-Version': open.version, 'X-Numbering': open.numbering});
  open.version = response.headers.get('X-Version');
  open.saved = labels;
  folder.pictures[position].labelled = true;
  $('pictures').options[position].text = titleOf(folder.pictures[position]);
}

async function finish() {
  if (!step().mask) return;
  push({labels: composed(), clicks: []});
  await save();
}

function undo() {
  if (open.steps.length > 1) open.steps.pop();
}

async function go(target) {
  $('pictures').selectedIndex = position;
  if (!folder.pictures[target]) return;
  if (isUnsaved()) await save();
  open = null;
  $('pictures').selectedIndex = position = target;
  const {id, name} = folder.pictures[position];
  $('name').textContent = document.title = `${name} (${position + 1}/${folder.pictures.length})`;
  history.replaceState(null, '', '#' + id);

  const pixels = await bytesOf(await request(`pictures/${id}/pixels`));
  listClasses(await (await request('classes')).json());
  const response = await request(`pictures/${id}/labels`);
  const labels = await bytesOf(response);
  const width = Number(response.headers.get('X-Width'));
  const height = labels.length / width;
  const image = new ImageData(width, height);
  const {data} = image;
  data.fill(255);
  for (let i = 0; i < pixels.length; ++i) data[i + Math.floor(i / 3)] = pixels[i];
  for (const canvas of [$('picture'), $('overlay')]) Object.assign(canvas, {width, height});
  $('picture').getContext('2d').putImageData(image, 0, 0);
  open = {id, width, height, version: response.headers.get('X-Version'), saved: labels,
          numbering: legend.numbering, steps: [{labels, clicks: []}]};
}

function fit() {
  $('stage').hidden = !open;
  if (!open) return;
  const room = $('view').getBoundingClientRect();
  const scale = $('zoom').value * Math.min(room.width / open.width, room.height / open.height);
  Object.assign($('stage').style, {width: Math.floor(open.width * scale) + 'px',
                                   height: Math.floor(open.height * scale) + 'px'});
  $('overlay').style.opacity = $('opacity').value;
}

function draw() {
  fit();
  $('undo').disabled = !open || open.steps.length === 1;
  $('finish').disabled = !open || !step().mask;
  $('save').disabled = !open;
  if (!open) return;
  const {width, height} = open;
  const {clicks, mask} = step();
  const labels = composed();
  const colors = new Uint32Array(Uint8Array.from(legend.colors.flatMap(rgb => [...rgb, 255])).buffer);
  colors[legend.background] = 0;
  const overlay = new ImageData(width, height);
  const pixels = new Uint32Array(overlay.data.buffer);
  for (let i = 0; i < labels.length; ++i) {
    const isEdge = mask && mask[i] && !(mask[i - 1] && mask[i + 1] && mask[i - width] && mask[i + width]);
    pixels[i] = isEdge ? 0xFFFFFFFF : colors[labels[i]];
  }
  $('overlay').getContext('2d').putImageData(overlay, 0, 0);
  $('clicks').replaceChildren(...clicks.map(({x, y, positive}) => {
    const dot = make('i', {className: positive ? 'positive' : ''});
    Object.assign(dot.style, {left: 100 * (x + 0.5) / width + '%', top: 100 * (y + 0.5) / height + '%'});
    return dot;
  }));
}

const titleOf = ({name, labelled}) => (labelled ? '\u2713 ' : '') + name;

function choose(index) {
  if (index >= legend.classes.length) return;
  chosenClass = index;
  $('classes').querySelectorAll('input')[index].checked = true;
}

function list(description) {
  folder = description;
  $('pictures').replaceChildren();
  for (const picture of folder.pictures) $('pictures').add(new Option(titleOf(picture)));
  $('pictures').selectedIndex = position;
  listClasses(description);
}

function listClasses(latest) {
  const chosenName = legend?.classes[chosenClass];
  legend = latest;
  $('classes').replaceChildren(...legend.classes.map((name, index) => {
    const label = make('label');
    label.style.borderColor = `rgb(${legend.colors[index]})`;
    label.append(make('input', {type: 'radio', name: 'class', onchange: () => act(() => choose(index))}),
                 ` ${index} ${name}`);
    return label;
  }));
  const found = legend.classes.indexOf(chosenName);
  choose(found >= 0 ? found : Number(legend.background === 0));
}

const onPicture = action => () => act(() => open && action());
const commands = {
  previous: () => act(() => go(position - 1)),
  next: () => act(() => go(position + 1)),
  finish: onPicture(finish),
  undo: onPicture(undo),
  save: onPicture(save),
};
for (const [id, command] of Object.entries(commands)) $(id).onclick = command;

$('stage').oncontextmenu = event => event.preventDefault();
$('stage').onmousedown = event => {
  if (event.button !== 0 && event.button !== 2) return;
  const box = $('stage').getBoundingClientRect();
  const pixel = (share, side) => Math.min(Math.max(Math.floor(share * side), 0), side - 1);
  const point = {x: pixel((event.clientX - box.left) / box.width, open.width),
                 y: pixel((event.clientY - box.top) / box.height, open.height),
                 positive: event.button === 0};
  const clicked = open;
  act(() => open === clicked && click(point));
};
$('pictures').onchange = () => {
  const target = $('pictures').selectedIndex;
  act(() => go(target));
};
$('add').onsubmit = event => {
  event.preventDefault();
  const name = $('new-class').value;
  act(async () => {
    const latest = await (await request('classes', name, {'X-Numbering': legend.numbering})).json();
    listClasses(latest);
    choose(latest.added);
    $('new-class').value = '';
    $('new-class').blur();
  });
};
onkeydown = event => {
  const key = event.key.toLowerCase();
  const isModified = event.altKey || ((event.ctrlKey || event.metaKey) && !'zs'.includes(key));
  const pressesButton = key === 'enter' && event.target.matches('button:focus-visible');
  if (event.target === $('new-class') || isModified || pressesButton) return;
  const command = /^\d$/.test(key) ? () => act(() => choose(Number(key))) :
      commands[{arrowleft: 'previous', arrowright: 'next', enter: 'finish', z: 'undo', s: 'save'}[key]];
  if (!command) return;
  event.preventDefault();
  command();
};
onresize = $('zoom').oninput = $('opacity').oninput = fit;
onbeforeunload = event => {
  if (isUnsaved()) event.preventDefault();
};

act(async () => {
  list(await (await request('folder')).json());
  const first = folder.pictures.findIndex(({id, labelled}) =>
      location.hash ? '#' + id === location.hash : !labelled);
  await go(Math.max(first, 0));
});
)js";

}  // namespace encoding::detail::program::interact
