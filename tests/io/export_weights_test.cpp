#include "encoding/io/export_weights.hpp"

#include "encoding/io/read_weights.hpp"
#include "io/weights_support.hpp"

namespace encoding::testing {

TEST_CASE("exported weights are read back in both formats") {
  const Scratch folder;
  Random random(RandomKey(5));
  for (int trial = 0; trial < 20; ++trial) {
    const StateDict state = random_state(random);
    const auto path = folder / (trial % 2 == 0 ? "a.pth" : "a.safetensors");
    export_weights(path, state);
    CHECK(same_tensors(read_weights(path).state, state));
  }
  check_says(refusal_by([&] { export_weights(folder / "a.h5", {}); }), ".pth or .safetensors");
}

TEST_CASE("a .pth export gives its metadata back, and keeps it out of the state dict's keys") {
  const Scratch folder;
  const StateDict state{{"w", {2}, {1, 2}}};
  const Metadata metadata{{"card", R"({"names":["道路"]})"}, {"empty", ""}};
  export_weights(folder / "a.pth", state, metadata);
  const Weights back = read_weights(folder / "a.pth");
  CHECK(back.metadata == metadata);
  CHECK(same_tensors(back.state, state));
  // SETITEMS has closed the dict's keys before the attribute begins.
  check_says(content_of(folder / "a.pth"), "tRu}" + detail::pickled_text("encoding_metadata"));

  export_weights(folder / "b.pth", state, {{"name", "caf\xE9"}, {"encoding.flags", "/home/me"}});
  CHECK((read_weights(folder / "b.pth").metadata == Metadata{{"name", "caf\uFFFD"}}));
}

TEST_CASE("an export gives each batch norm one 64-bit counter") {
  const Scratch folder;
  const StateDict state{
      {"a.running_var", {1}, {2}}, {"b.running_var", {1}, {3}}, {"b.num_batches_tracked", {}, {7}}};
  export_weights(folder / "a.pth", state);
  detail::WeightsFile file(folder / "a.pth");
  CHECK(same_tensors(detail::read_as_stored(file).state,
                     {state[0], {"a.num_batches_tracked", {}, {0}}, state[1], state[2]}));
  check_says(content_of(folder / "a.pth"), "LongStorage");

  export_weights(folder / "a.safetensors", state, {{"model", "fcn"}});
  check_says(content_of(folder / "a.safetensors"),
             R"("a.num_batches_tracked":{"data_offsets":[0,8],"dtype":"I64","shape":[]})");
  CHECK((read_weights(folder / "a.safetensors").metadata ==
         Metadata{{"format", "pt"}, {"model", "fcn"}}));
}

}  // namespace encoding::testing
