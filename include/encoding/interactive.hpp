#pragma once

// Interactive segmentation with SAM and f-BRS. It needs what data.hpp does, and L-BFGS-B.

#include "encoding/interactive/annotation_folder.hpp"
#include "encoding/interactive/augmentation.hpp"
#include "encoding/interactive/clicker.hpp"
#include "encoding/interactive/fbrs_card.hpp"
#include "encoding/interactive/fbrs_engine.hpp"
#include "encoding/interactive/image_scores.hpp"
#include "encoding/interactive/loader.hpp"
#include "encoding/interactive/objects.hpp"
#include "encoding/interactive/ops/normalized_focal_loss.hpp"
#include "encoding/interactive/predictor.hpp"
#include "encoding/interactive/sam/predictor.hpp"
#include "encoding/interactive/sam/sam_on.hpp"
#include "encoding/interactive/training/task.hpp"
#include "encoding/train/trainer.hpp"
