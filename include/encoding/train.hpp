#pragma once

// Whole runs, checkpoints, reports, prediction and scoring, with all of encoding.hpp. Needs the
// libraries of the target encoding::io.

#include "encoding/encoding.hpp"
#include "encoding/inference.hpp"
#include "encoding/inference/classifier_card.hpp"
#include "encoding/inference/predict.hpp"
#include "encoding/inference/protocol.hpp"
#include "encoding/inference/segmenter_card_file.hpp"
#include "encoding/inference/tiles.hpp"
#include "encoding/train/boundary_iou.hpp"
#include "encoding/train/checkpoint.hpp"
#include "encoding/train/class_weights.hpp"
#include "encoding/train/classification/task.hpp"
#include "encoding/train/evaluate.hpp"
#include "encoding/train/export_with_preprocessing.hpp"
#include "encoding/train/match_classes.hpp"
#include "encoding/train/profile_table.hpp"
#include "encoding/train/recognize_classifier.hpp"
#include "encoding/train/report/class_scores.hpp"
#include "encoding/train/report/gallery.hpp"
#include "encoding/train/run.hpp"
#include "encoding/train/stop_signal.hpp"
#include "encoding/train/top_scores.hpp"
#include "encoding/train/trainer.hpp"
#include "encoding/train/transfer.hpp"
