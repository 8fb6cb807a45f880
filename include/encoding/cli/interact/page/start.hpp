#pragma once

#include <string_view>

namespace encoding::detail::program::interact::page {

/// The script that the markup loads. It says what a frame draws, and opens the first picture.
inline constexpr std::string_view start_js = R"js(
import './keys.js';
import {brushMarks} from './brush.js';
import {listClasses} from './class_list.js';
import {commands} from './commands.js';
import {drawControls} from './controls.js';
import {drawLabels} from './label_layer.js';
import {drawLearning} from './learning.js';
import {drawMarks} from './marks.js';
import {goTo, goToStart} from './navigation.js';
import {drawPicture} from './picture_layer.js';
import {drawPictureList, listPictures} from './picture_list.js';
import {polygonMarks} from './polygon.js';
import {pollProgress} from './progress.js';
import {announceViewAtRest, promptMarks} from './prompts.js';
import {requestJson} from './server.js';
import {act, onChange, state} from './state.js';

onChange(() => {
  drawPicture();
  drawLabels();
  drawMarks(state.open ? [...promptMarks(), ...polygonMarks(), ...brushMarks()] : []);
  drawPictureList();
  drawControls();
  drawLearning();
  announceViewAtRest();
});

addEventListener('beforeunload', event => {
  if (state.open?.saver.isUnsaved) event.preventDefault();
});

act(async () => {
  const folder = await requestJson('folder').catch(error => {
    state.whyNotOpen = `${error.message} (Reload the page to try again.)`;
  });
  if (!folder) return;
  state.model = folder.model;
  state.learns = folder.learns;
  state.pictures = folder.pictures;
  commands.model();
  listClasses(folder);
  listPictures(position => act(() => goTo(position)));
  pollProgress();
  await goToStart();
});
)js";

}  // namespace encoding::detail::program::interact::page
