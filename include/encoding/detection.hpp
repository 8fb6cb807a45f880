#pragma once

// 3-D detection: SECOND and KITTI. Needs the libraries of the target encoding::io.

#include "encoding/boxes.hpp"
#include "encoding/detection/anchor_loss.hpp"
#include "encoding/detection/birds_eye.hpp"
#include "encoding/detection/decode.hpp"
#include "encoding/detection/detector_card.hpp"
#include "encoding/detection/kitti_loader.hpp"
#include "encoding/detection/kitti_score.hpp"
#include "encoding/detection/norm_statistics.hpp"
#include "encoding/detection/scan_reading.hpp"
#include "encoding/detection/second.hpp"
#include "encoding/detection/training/task.hpp"
#include "encoding/train/trainer.hpp"
