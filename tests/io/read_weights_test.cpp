#include "encoding/io/read_weights.hpp"

#include "encoding/io/weights/torch_writer.hpp"
#include "io/weights_support.hpp"

namespace encoding::testing {
namespace {

using detail::pickled_storage;
using detail::pickled_tensor;
using detail::pickled_text;

/// Written by PyTorch, through tests/scripts/make_torch_files.py.
std::filesystem::path torch_file(const char* name) {
  return std::filesystem::path(ENCODING_TESTS_DIR) / "io/torch_files" / name;
}

StateDict torch_files_weights() {
  return {{"conv.weight", {2, 3, 2, 1}, {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11}},
          {"transposed", {4, 3}, {0, 4, 8, 1, 5, 9, 2, 6, 10, 3, 7, 11}},
          {"slice", {3}, {5, 7, 9}},
          {"expanded", {2, 2}, {7, 7, 7, 7}},
          {"half", {2}, {1.5, -2}},
          {"bfloat", {1}, {0.25}},
          {"double", {}, {3}},
          {"empty", {0, 3}, {}}};
}

/// A file in the older format with that pickle, and the values as its one storage, "0".
std::string legacy_file(const std::string& pickle, const std::vector<float>& values) {
  return detail::text("\x80\x02\x8A\x0A\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19.M\xE9\x03.}.",
                      pickle, ".]", pickled_text("0"), "a.", stored<std::uint64_t>({values.size()}),
                      std::string(reinterpret_cast<const char*>(values.data()), values.size() * 4));
}

std::string dict_of_view(Index count, Index offset, const std::vector<Index>& shape,
                         const std::vector<Index>& strides, const std::string& name = "w") {
  return detail::text(
      '}', pickled_text(name),
      pickled_tensor(pickled_storage("FloatStorage", "0", count), offset, shape, strides), 's');
}

std::string weights_refusal(std::string_view bytes) {
  const Scratch folder;
  return refusal_by([&] { read_weights(file_of(folder, bytes)); });
}

TEST_CASE("weights: every way of saving gives the same tensors, and nothing is executed") {
  for (const char* name :
       {"plain.pth", "checkpoint.pth", "protocol5.pth", "legacy.pth", "tuple.pth"}) {
    INFO(std::string(name));
    CHECK(same_tensors(read_weights(torch_file(name)).state, torch_files_weights()));
  }
  CHECK_FALSE(std::filesystem::exists("pickle-was-executed"));

  const Scratch folder;
  StateDict wrapped = torch_files_weights();
  for (NamedArray& array : wrapped) array.name = "module._orig_mod." + array.name;
  wrapped.push_back({"module.bn.num_batches_tracked", {}, {9}});
  write_safetensors(folder / "misnamed.pth", wrapped);
  CHECK(same_tensors(read_weights(folder / "misnamed.pth").state, torch_files_weights()));
}

TEST_CASE("weights: PyTorch's own wrappers go from anywhere in a name") {
  const Scratch folder;
  write_safetensors(folder / "a",
                    {{"_forward_module.module.a._orig_mod.0._checkpoint_wrapped_module.w", {}, {1}},
                     {"b._fsdp_wrapped_module.module.w", {}, {2}},
                     {"b.n_averaged", {}, {3}},
                     {"b.total_ops", {}, {4}}});
  CHECK(same_tensors(read_weights(folder / "a").state,
                     {{"a.0.w", {}, {1}}, {"b.module.w", {}, {2}}}));
}

TEST_CASE("weights: under any name, they are told from a trainer's other entries") {
  const auto entry = [](const char* key, const std::string& value) {
    return pickled_text(key) + value + 's';
  };
  std::string network = "}";
  for (int i = 0; i < 9; ++i) network += dict_of_view(1, 0, {}, {}, detail::text('w', i)).substr(1);
  const Scratch folder;
  const auto tensors = [&](const std::string& entries) {
    return read_weights(file_of(folder, legacy_file('}' + entries, {1}))).state.size();
  };
  CHECK(tensors(entry("criterion", dict_of_view(1, 0, {1}, {1}, "weight")) +
                entry("unet", network)) == 9);
  CHECK(tensors(entry("state", '}' + entry("model", network))) == 9);
  check_says(refusal_by([&] {
               tensors(entry("unet", network) +
                       entry("top", dict_of_view(1, 0, {1, 1}, {1, 1}, "weight")));
             }),
             "'unet' and 'top'");
}

TEST_CASE("weights: an index joins its shards, and names one that is missing or incomplete") {
  const Scratch folder;
  const std::filesystem::path index = folder / "pytorch_model.bin.index.json";
  write_file(index, R"({"weight_map": {"module.a": "1.safetensors", "w": "weights"}})");
  write_safetensors(folder / "1.safetensors", {{"module.a", {}, {1}}});
  const auto refusal = [&] { return refusal_by([&] { read_weights(index); }); };
  check_says(refusal(), "lists the shard weights, which is not beside it");
  file_of(folder, legacy_file(dict_of_view(1, 0, {}, {}, "v"), {2}));
  check_says(refusal(), "weights lacks w");
  file_of(folder, legacy_file(dict_of_view(1, 0, {}, {}), {2}));
  CHECK(same_tensors(read_weights(index).state, {{"a", {}, {1}}, {"w", {}, {2}}}));
  write_file(index, R"({"weight_map": []})");
  check_says(refusal(), "index.json: it is no index of shards");
}

TEST_CASE("weights: an EMA is taken where its library takes it") {
  // The raw weights are {1}, and their EMA is {2}.
  const auto set = [](Index value, const std::string& name = "w", const std::string& more = "") {
    return dict_of_view(2, value - 1, {1}, {1}, name) + more;
  };
  const auto count = [](const char* name) { return dict_of_view(2, 0, {}, {}, name).substr(1); };
  const auto read = [](const std::map<std::string, std::string>& entries) {
    std::string pickle = "}";
    for (const auto& [key, value] : entries) pickle += pickled_text(key) + value + 's';
    const Scratch folder;
    const Weights weights = read_weights(file_of(folder, legacy_file(pickle, {1, 2})));
    REQUIRE(weights.state.size() == 1);
    std::string found = detail::text(weights.state[0].name, '=', weights.state[0].values[0]);
    for (const auto& [key, value] : weights.metadata) {
      if (key.starts_with("ema.")) found += detail::text(' ', key, ':', value);
    }
    return found;
  };
  CHECK(read({{"state_dict", set(1)}, {"state_dict_ema", set(2, "module.w")}}) ==
        "w=2 ema.taken:state_dict_ema");
  CHECK(read({{"state_dict", set(1)}, {"state_dict_ema", "N"}}) == "w=1");
  CHECK(read({{"model", set(1)}, {"model_ema", set(2, "module.w", count("n_averaged"))}}) ==
        "w=2 ema.taken:model_ema");
  CHECK(read({{"state_dict", set(2)}, {"ema_state_dict", set(1, "module.w", count("steps"))}}) ==
        "w=2 ema.taken:state_dict");
  CHECK(read({{"model", set(1)}, {"model_ema", set(2, "shadow.w")}}) == "w=1 ema.unused:model_ema");
  CHECK(read({{"model", set(1)}, {"EMA", set(2)}}) == "w=1 ema.unused:EMA");
}

TEST_CASE("weights: plain values beside them become metadata") {
  const Metadata expected{{"epoch", "3"},
                          {"meta.CLASSES", R"(["road","道路"])"},
                          {"meta.PALETTE", "[[1,2,3]]"},
                          {"meta.config", "a = -1\n"},
                          {"meta.dataset_meta.flip", "true"},
                          {"meta.dataset_meta.none", "null"},
                          {"meta.dataset_meta.rate", "-0.125"},
                          {"meta.dataset_meta.seed", "-70000"}};
  for (const char* name : {"checkpoint.pth", "protocol5.pth", "legacy.pth"}) {
    CHECK((read_weights(torch_file(name)).metadata == expected));
  }
}

TEST_CASE("weights: a whole saved model gives its state dict") {
  CHECK(same_tensors(read_weights(torch_file("model.pth")).state, {{"1.weight", {1}, {1}},
                                                                   {"1.bias", {1}, {0}},
                                                                   {"1.running_mean", {1}, {0}},
                                                                   {"1.running_var", {1}, {1}}}));
}

TEST_CASE("weights: Python 2's ordered dict, and a part of a storage") {
  const std::string pickle =
      "ccollections\nOrderedDict\n]](U\1wctorch._utils\n_rebuild_tensor\n"
      "((U\7storagectorch.cuda\nFloatStorage\nU\0010U\6cuda:0I3\n(U\0011K\1K\2ttQ"
      "L1L\n(K\1t(K\1ttRea\x85R";
  const Scratch folder;
  CHECK(same_tensors(read_weights(file_of(folder, legacy_file(pickle, {4, 5, 6}))).state,
                     {{"w", {1}, {6}}}));
}

TEST_CASE("weights: random views equal plain indexing, or are refused if they reach outside") {
  const Scratch folder;
  std::vector<float> elements(24);
  for (std::size_t i = 0; i < elements.size(); ++i) elements[i] = static_cast<float>(i);
  Random random(RandomKey(3));
  for (int trial = 0; trial < 200; ++trial) {
    const Index offset = random.integer(0, 6);
    const auto draw = [&](Index low, Index high) {
      return std::vector{random.integer(low, high), random.integer(low, high),
                         random.integer(low, high)};
    };
    const std::vector<Index> shape = draw(1, 4);
    const std::vector<Index> strides = draw(0, 6);
    std::vector<float> expected(static_cast<std::size_t>(detail::count_of(shape)));
    for (Index i = 0; i < std::ssize(expected); ++i) {
      const Index at = offset + i / shape[2] / shape[1] * strides[0] +
                       i / shape[2] % shape[1] * strides[1] + i % shape[2] * strides[2];
      expected[i] = static_cast<float>(at);
    }
    const std::string file = legacy_file(dict_of_view(24, offset, shape, strides), elements);
    if (expected.back() < 24) {
      CHECK(same_tensors(read_weights(file_of(folder, file)).state, {{"w", shape, expected}}));
    } else {
      check_says(weights_refusal(file), "reaches outside its storage of 24 values");
    }
  }
}

TEST_CASE("weights: a cut-off PyTorch file says so, and a changed zip never gives other tensors") {
  const Scratch folder;
  Random random(RandomKey(4));
  for (const std::string_view name : {"checkpoint.pth", "legacy.pth"}) {
    const std::string whole = content_of(torch_file(std::string(name).c_str()));
    for (int trial = 0; trial < 200; ++trial) {
      const auto at = static_cast<std::size_t>(random.integer(2, std::ssize(whole) - 1));
      check_says(weights_refusal(whole.substr(0, at)), "incomplete download");

      std::string changed = whole;
      changed[at] = static_cast<char>(random.integer(0, 255));
      Weights weights;
      if (refusal_by([&] { weights = read_weights(file_of(folder, changed)); }) != "accepted")
        continue;
      // The older format has no checksum: all that it can promise is whole tensors.
      if (name != "legacy.pth") CHECK(same_tensors(weights.state, torch_files_weights()));
      for (const NamedArray& array : weights.state) CHECK_NOTHROW(detail::require_filled(array));
    }
  }
}

TEST_CASE("weights: limits are checked before memory is taken") {
  const std::string one = dict_of_view(1, 0, {}, {});
  const auto beside_weights = [&](const std::string& value) {
    return weights_refusal(legacy_file(one + pickled_text("x") + value + 's', {1}));
  };
  CHECK(beside_weights("N" + std::string(999, '\x85')) == "accepted");
  check_says(beside_weights("N" + std::string(1000, '\x85')), "1001 deep; the limit is 1000");
  check_says(beside_weights(std::string(2000, '(')), "1001 deep; the limit is 1000");
  check_says(beside_weights("\x8D" + stored<std::uint64_t>({1ULL << 60})), "cut off");
  check_says(weights_refusal(legacy_file(dict_of_view(1, 0, {1 << 20, 1 << 20}, {0, 0}), {1})),
             "unfolds to at least 4398046511108 bytes");
  check_says(weights_refusal(legacy_file(dict_of_view(1, 0, {3, 3}, {1LL << 62, 1LL << 62}), {1})),
             "reaches outside");

  std::string shared_text = "(" + pickled_text(std::string(100'000, 'x')) + "q\1";
  for (int i = 0; i < 1000; ++i) shared_text += "h\1";
  check_says(beside_weights(shared_text + 't'), "unfold to more than the limit");
}

TEST_CASE("weights: files that do not hold one network are refused, saying why") {
  check_says(refusal_by([] { read_weights(torch_file("two.pth")); }), "'student' and 'teacher'");
  check_says(refusal_by([] { read_safetensors(torch_file("plain.pth")); }), "is a PyTorch file");
  check_says(weights_refusal(legacy_file("}", {1})), "holds no named tensors");

  const Scratch folder;
  const auto refusal = [&] { return refusal_by([&] { read_weights(folder / "a"); }); };
  write_safetensors(folder / "a", {{"w", {}, {1}}, {"module.w", {}, {2}}});
  check_says(refusal(), "two tensors for w");
  detail::write_zip(folder / "a", {{"resnet50.pth", {}}});
  check_says(refusal(), "(it holds resnet50.pth); unpack it");
  detail::write_zip(folder / "a", {{"m/data.pkl", {}}, {"m/constants.pkl", {}}});
  check_says(refusal(), "TorchScript");
}

}  // namespace
}  // namespace encoding::testing
