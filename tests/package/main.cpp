// The second translation unit: linking the two shows that the headers define nothing twice.

#include "encoding/cpu.hpp"
#include "encoding/encoding.hpp"
#include "encoding/io/safetensors.hpp"

#ifdef ENCODING_WITH_MPI
#include "encoding/mpi.hpp"
#endif

encoding::StateDict train_on_cpu();

int main() {
  encoding::write_safetensors("model.safetensors", train_on_cpu());
  return encoding::read_safetensors("model.safetensors").state.size() == 2 ? 0 : 1;
}
