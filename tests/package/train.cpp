#include "train.hpp"

#include "encoding/cpu.hpp"

encoding::StateDict train_on_cpu() { return train<encoding::Cpu>(); }
