#include "encoding/interactive/annotation_folder.hpp"

#include <doctest/doctest.h>

#include <array>
#include <filesystem>
#include <map>
#include <string>
#include <thread>
#include <vector>

#include "support/data_root.hpp"

namespace encoding::testing {
namespace {

using ClassNames = std::vector<std::string>;

/// A data set whose pictures are one row of four pixels.
struct Labelling : DataRoot {
  using DataRoot::DataRoot;

  void picture(const std::string& path) const {
    write(path, png_file(pixels({1, 4}, {static_cast<int>(++pictures_made_), 90, 200}, 3)));
  }
  void mask(const std::string& path, const std::vector<int>& values,
            const PngStyle& style = {}) const {
    write(path, png_file(pixels({1, 4}, values, std::ssize(values) / 4), style));
  }
  void pair(const std::string& image, const std::string& labels,
            const std::vector<int>& values = {0, 1, 2, 0}) const {
    picture(image);
    mask(labels, values);
  }

  static AnnotationPicture named(const AnnotationFolder& folder, const std::string& name) {
    const auto found = std::ranges::find(folder.pictures(), name, &AnnotationPicture::name);
    REQUIRE_MESSAGE(found != folder.pictures().end(), name);
    return *found;
  }
  static void save(AnnotationFolder& folder, const std::string& name,
                   const std::vector<int>& classes, const ClassNames& numbering = {}) {
    const AnnotationPicture picture = named(folder, name);
    folder.save(picture, pixels({1, 4}, classes), folder.version(picture), numbering);
  }

  /// Each sample's classes, as training reads them.
  [[nodiscard]] std::map<std::string, Targets> trained(const std::string& split = "train") const {
    DataOptions lenient = options;
    lenient.skip_bad = true;
    const SegmentationData data = open_dataset(lenient, split);
    std::map<std::string, Targets> all;
    for (Index i = 0; i < data.size(); ++i) all[data.name(i)] = data.load(i).mask.values;
    return all;
  }
  /// Every file with its bytes, and every folder.
  [[nodiscard]] std::map<std::string, std::string> everything() const {
    std::map<std::string, std::string> all;
    for (const auto& entry : std::filesystem::recursive_directory_iterator(options.root))
      all[entry.path()] = entry.is_directory() ? "" : content_of(entry.path());
    return all;
  }
  [[nodiscard]] std::string text_of(const std::string& path) const {
    return content_of(options.root / path);
  }
  [[nodiscard]] Targets stored(const std::string& path) const {
    return read_mask(options.root / path).values;
  }

  /// Checks that the call is refused, and leaves the folder as it was.
  template <class Call>
  void check_undone(const Call& call, std::initializer_list<std::string> parts) const {
    const auto before = everything();
    check_mentions(refusal(call), parts);
    CHECK(everything() == before);
  }

 private:
  mutable Index pictures_made_ = 0;
};

TEST_CASE("annotation: every layout shows its masks, and a new picture joins its train split") {
  struct Layout {
    std::string image;
    std::string mask;
    std::string list;
    std::string new_mask;
    std::string new_name = "new";
  };
  for (const Layout& layout : std::vector<Layout>{
           {"images/train/*.png", "masks/train/*.png", "", "masks/train/new.png"},
           {"images/*.png", "labels/*.png", "", "labels/new.png"},
           {"img/Training/*.png", "gt/Training/*_gt.png", "", "gt/Training/new_gt.png"},
           {"train/images/*.png", "train/masks/*.png", "", "train/masks/new.png"},
           {"train_images/*.png", "train_masks/*.png", "", "train_masks/new.png"},
           {"train/*.png", "train/*_mask.png", "", "train/new_mask.png"},
           {"*.png", "*_mask.png", "", "new_mask.png"},
           {"images/img_*.png", "masks/mask_*.png", "", "masks/mask_new.png", "img_new"},
           {"images/*.png", "labels/*.png", "splits/train.txt", "labels/new.png"},
           {"JPEGImages/*.png", "SegmentationClass/*.png", "ImageSets/Segmentation/train.txt",
            "SegmentationClass/new.png"}}) {
    CAPTURE(layout.mask);
    const Labelling root(3);
    const auto with = [](std::string pattern, const char* name) {
      return pattern.replace(pattern.find('*'), 1, name);
    };
    for (const char* name : {"a", "b"})
      root.pair(with(layout.image, name), with(layout.mask, name));
    if (!layout.list.empty()) root.write(layout.list, "# checked\r\na\r\nb");
    auto expected = root.trained();
    root.picture("new.png");

    AnnotationFolder folder(root.options);
    CHECK(folder.pictures().size() == 3);
    const std::string first = with(layout.image, "a");
    CHECK(folder.load(root.named(folder, first)).mask.values == Targets{0, 1, 2, 0});
    root.save(folder, first, {2, 2, 1, ignored});
    root.save(folder, "new.png", {1, 0, 0, 2});
    expected.begin()->second = {2, 2, 1, ignored};
    expected[layout.new_name] = {1, 0, 0, 2};
    CHECK(root.trained() == expected);
    CHECK(root.stored(layout.new_mask) == Targets{1, 0, 0, 2});
    CHECK(AnnotationFolder(root.options).pictures().size() == 3);
    if (!layout.list.empty()) CHECK(root.text_of(layout.list) == "# checked\r\na\r\nb\r\nnew\r\n");
  }
}

TEST_CASE("annotation: pictures of a split with no masks yet stay in that split") {
  for (const auto& [train, val, val_mask] : std::vector<std::array<std::string, 3>>{
           {"images/train/a.png", "images/val/b.png", "masks/val/b.png"},
           {"train/images/a.png", "valid/images/b.png", "valid/masks/b.png"},
           {"train_images/a.png", "val_images/b.png", "val_masks/b.png"},
           {"train/a.png", "val/b.png", "masks/val/b.png"}}) {
    CAPTURE(val);
    const Labelling root;
    root.picture(train);
    root.picture(val);
    AnnotationFolder folder(root.options);
    root.save(folder, train, {0, 1, 1, 0});
    root.save(folder, val, {1, 1, 1, 0});
    CHECK(root.stored(val_mask) == Targets{1, 1, 1, 0});
    CHECK(root.names("train") == ClassNames{"a"});
    CHECK(root.names("val") == ClassNames{"b"});
    CHECK(root.text_of("classes.txt") == "background\nobject\n");
  }
}

TEST_CASE("annotation: a picture that was held out does not enter train") {
  const Labelling root(3);
  SUBCASE("its copy was moved to val") {
    for (const char* name : {"a.png", "b.png"}) root.picture(name);
    AnnotationFolder folder(root.options);
    for (const char* name : {"a.png", "b.png"}) root.save(folder, name, {0, 1, 2, 0});
    for (const std::string kind : {"images", "masks"}) {
      create_directory(root.options.root / kind / "val");
      std::filesystem::rename(root.options.root / kind / "train/b.png",
                              root.options.root / kind / "val/b.png");
    }
    folder.refresh();
    root.save(folder, "b.png", {2, 2, 2, 1});
    CHECK(root.targets(0, "val") == Targets{2, 2, 2, 1});
  }
  SUBCASE("another list names it") {
    root.pair("images/a.png", "labels/a.png");
    root.picture("images/b.png");
    root.write("splits/train.txt", "a\n");
    root.write("splits/night.txt", "b\n");
    AnnotationFolder folder(root.options);
    root.save(folder, "images/b.png", {2, 2, 2, 1});
    CHECK(root.targets(0, "night") == Targets{2, 2, 2, 1});
  }
  SUBCASE("it is in a split of another name") {
    root.pair("images/train/a.png", "masks/train/a.png");
    root.picture("images/night/b.png");
    AnnotationFolder folder(root.options);
    root.save(folder, "images/night/b.png", {2, 2, 2, 1});
    CHECK(root.targets(0, "night") == Targets{2, 2, 2, 1});
  }
  CHECK(root.names() == ClassNames{"a"});
}

TEST_CASE("annotation: masks are saved with the values that the set gives its classes") {
  Labelling root(2);
  std::vector<int> values;
  Targets wanted;
  SUBCASE("0 and 255") {
    values = {0, 255, 255, 0};
    wanted = {255, 255, 0, 0};
  }
  SUBCASE("counting from 1") {
    root.options.reduce_zero_label = true;
    values = {1, 2, 2, 1};
    wanted = {2, 2, 1, 1};
  }
  SUBCASE("a label map") {
    root.options.label_map = put(root.scratch / "map.txt", "10 0\n20 1\n");
    values = {10, 20, 20, 10};
    wanted = {20, 20, 10, 10};
  }
  root.pair("images/a.png", "masks/a.png", values);
  root.picture("images/b.png");
  AnnotationFolder folder(root.options);
  CHECK(folder.load(root.named(folder, "images/a.png")).mask.values == Targets{0, 1, 1, 0});
  root.save(folder, "images/b.png", {1, 1, 0, 0});
  CHECK(root.stored("masks/b.png") == wanted);
  CHECK(detail::decode_mask_pixels(root.text_of("masks/b.png")).palette.empty());
  CHECK(root.targets(0) == Targets{0, 1, 1, 0});
  CHECK(root.targets(1) == Targets{1, 1, 0, 0});
}

TEST_CASE("annotation: untouched pixels keep labels that the reading merges") {
  Labelling root(2);
  root.options.label_map = put(root.scratch / "map.txt", "0 0\n300 1\n400 1\n");
  root.options.ignore_index = 9;
  root.picture("images/a.png");
  root.mask("masks/a.png", {0, 400, 300, 0}, {.bits = 16});
  AnnotationFolder folder(root.options);
  root.save(folder, "images/a.png", {1, 1, 1, ignored});
  CHECK(root.stored("masks/a.png") == Targets{300, 400, 300, 9});
}

TEST_CASE("annotation: colour masks stay colours, and a new class gets one of its own") {
  const Labelling root;
  const std::string colors = "# label:color_rgb:parts:actions\ncat:0,128,0::\nbackground:0,0,0::\n";
  root.write("labelmap.txt", colors);
  root.picture("images/a.png");
  root.picture("images/b.png");
  SUBCASE("RGB") { root.mask("masks/a.png", {0, 0, 0, 0, 128, 0, 0, 128, 0, 0, 0, 0}); }
  SUBCASE("indexed") {
    root.mask("masks/a.png", {0, 1, 1, 0}, {.palette = {{0, 0, 0}, {0, 128, 0}}});
  }
  AnnotationFolder folder(root.options);
  CHECK(folder.load(root.named(folder, "images/b.png")).mask.values == Targets(4, 1));
  CHECK(folder.add_class("dog") == 2);
  CHECK(root.text_of("labelmap.txt") == colors + "dog:128,128,0::\n");
  root.save(folder, "images/b.png", {2, 0, 1, 1});
  CHECK(root.targets(0) == Targets{1, 0, 0, 1});
  CHECK(root.targets(1) == Targets{2, 0, 1, 1});
  CHECK(read_image(root.options.root / "masks/b.png").values ==
        std::vector<std::uint8_t>{128, 128, 0, 0, 128, 0, 0, 0, 0, 0, 0, 0});
  CHECK_FALSE(exists(root.options.root / "classes.txt"));
}

TEST_CASE("annotation: a new mask has the set's palette, with no colour twice") {
  const Labelling root(3);
  root.picture("images/a.png");
  root.picture("images/b.png");
  root.mask("masks/a.png", {0, 1, 1, 0}, {.palette = {{0, 0, 0}, {0, 128, 0}, {0, 0, 0}}});
  AnnotationFolder folder(root.options);
  root.save(folder, "images/b.png", {0, 1, 2, 2});
  CHECK(root.targets(1) == Targets{0, 1, 2, 2});
  CHECK(detail::decode_mask_pixels(root.text_of("masks/b.png")).palette ==
        Palette{{0, 0, 0}, {0, 128, 0}, {128, 128, 0}});
}

TEST_CASE("annotation: a change that would alter other masks' meaning is undone") {
  const Labelling root(2);
  SUBCASE("a third class among masks of 0 and 255") {
    root.pair("images/a.png", "masks/a.png", {0, 255, 255, 0});
    AnnotationFolder folder(root.options);
    root.check_undone([&] { folder.add_class("third"); }, {"'third' is not added", "`label_map"});
    root.check_undone([&] { AnnotationFolder(root.options, {"third"}); }, {"`more_classes`"});
  }
  SUBCASE("erasing the last 1, which would turn unlabelled pixels into objects") {
    root.pair("images/a.png", "masks/a.png", {0, 255, 0, 0});
    root.pair("images/b.png", "masks/b.png", {0, 1, 1, 255});
    AnnotationFolder folder(root.options);
    REQUIRE(root.targets(0) == Targets{0, ignored, 0, 0});
    root.check_undone([&] { root.save(folder, "images/b.png", {0, 0, 0, 0}); },
                      {"b.png is not saved", "255", "`ignore_index"});
  }
  SUBCASE("a first mask that training would misread") {
    root.picture("a.png");
    AnnotationFolder folder(root.options);
    root.check_undone([&] { root.save(folder, "a.png", {0, ignored, 0, 0}); }, {"not saved"});
  }
  SUBCASE("one file that is two pictures' mask") {
    root.pair("images/a.png", "masks/a.png", {0, 1, 0, 0});
    root.picture("images/b.png");
    std::filesystem::create_symlink("a.png", root.options.root / "masks/b.png");
    AnnotationFolder folder(root.options);
    root.check_undone([&] { root.save(folder, "images/b.png", {1, 1, 1, 0}); },
                      {"also the mask of images/a.png"});
  }
}

TEST_CASE("annotation: a set that it could not save into is refused at the start") {
  const Labelling root(3);
  root.picture("images/a.png");
  std::string cause;
  SUBCASE("LabelMe") {
    root.write("images/a.json", R"({"shapes": [], "imagePath": "a.png"})");
    cause = "LabelMe";
  }
  SUBCASE("COCO") {
    root.write("annotations/instances_train.json",
               R"({"images": [], "annotations": [], "categories": []})");
    cause = "COCO";
  }
  SUBCASE("YOLO") {
    root.write("labels/a.txt", "0 0 0 1 0 1 1\n");
    cause = "YOLO";
  }
  SUBCASE("a mask with its own numbers") {
    root.add_row("one/b", {0, 1});
    root.write("masks/one/label_names.txt", "c0\nc2\n");
    cause = "class list of its own";
  }
  SUBCASE("colours with no list") {
    root.mask("masks/a.png", {0, 0, 0, 0, 128, 0, 0, 128, 0, 0, 0, 0});
    cause = "`label_map";
  }
  SUBCASE("another format") {
    root.write("masks/a.tif", tiff_file({1, 4}, 1, {std::string("\0\1\2\0", 4)}));
    cause = "a.tif is no PNG";
  }
  root.check_undone([&] { AnnotationFolder(root.options, {"cat"}); }, {cause});
}

TEST_CASE("annotation: a class is added in the list's own form") {
  using namespace std::string_literals;
  for (const auto& [file, before, added] : std::vector<std::array<std::string, 3>>{
           {"classes.txt", "# agreed\nsky\n\nroad", "\nété\n"},
           {"classes.txt", "\xEF\xBB\xBFsky\r\nroad\r\n", "été\r\n"},
           {"classes.txt", "sky\rroad\r", "été\r"},
           {"classes.txt", "caf\xE9\r\nroad\r\n", "\xE9t\xE9\r\n"},
           {"classes.txt", "\xFF\xFEs\0\n\0r\0\n\0"s, "\xE9\0t\0\xE9\0\n\0"s},
           {"classes.txt", "\xFE\xFF\0s\0\n\0r\0\n"s, "\0\xE9\0t\0\xE9\0\n"s},
           {"classes.txt", "0: sky\n1: road\n", "2: été\n"},
           {"classes.txt", "sky, road", ", été"},
           {"class_names.txt", "__ignore__\n_background_\nroad\n", "été\n"},
           {"_classes.csv", "Pixel Value, Class\n0, background\n1, road", "\n2, été\n"},
           {"_classes.csv", "Class;Pixel Value\nsky;0.0\nroad;1.0\n", "été;2\n"},
           {"class_dict.csv", ",b,g,r,name\n0,0,0,0,sky\n1,9,9,200,road\n", "2,0,128,0,été\n"},
           {"class_dict.csv", "name,r,g,b\nsky,0,0,0\nroad,9,9,200\n", "été,0,128,0\n"}}) {
    CAPTURE(before);
    const Labelling root;
    root.picture("a.png");
    root.write(file, before);
    AnnotationFolder folder(root.options);
    CHECK(folder.add_class("été") == 2);
    CHECK(root.text_of(file) == before + added);
    root.check_undone([&] { folder.add_class("a\nb"); }, {"cannot be a class", file});
  }
}

TEST_CASE("annotation: changes to the class list by others are merged") {
  const Labelling root(2);
  root.picture("a.png");
  AnnotationFolder first(root.options);
  AnnotationFolder second(root.options);
  const ClassNames shown = first.classes();

  SUBCASE("added meanwhile") {
    root.write("classes.txt", "# ours\nc0\nc1\nowl\n");
    CHECK(first.add_class("cat") == 3);
    root.save(first, "a.png", {0, 1, 2, 3});
    CHECK(second.load(root.named(second, "a.png")).mask.values == Targets{0, 1, 2, 3});
    CHECK(second.add_class("dog") == 4);
    CHECK(second.add_class("cat") == 3);
    CHECK(root.text_of("classes.txt") == "# ours\nc0\nc1\nowl\ncat\ndog\n");
  }
  SUBCASE("added at the same time") {
    const auto add_ten = [](AnnotationFolder* folder, const std::string& prefix) {
      for (int i = 0; i < 10; ++i) folder->add_class(prefix + std::to_string(i));
    };
    std::thread other(add_ten, &second, "b");
    add_ten(&first, "a");
    other.join();
    CHECK(first.classes().size() == 22);
  }
  SUBCASE("renamed") {
    root.write("classes.txt", "c0\ncat\n");
    root.save(first, "a.png", {0, 1, 1, 0}, shown);
    CHECK(root.targets() == Targets{0, 1, 1, 0});
  }
  SUBCASE("moved") {
    root.write("classes.txt", "c0\nowl\nc1\n");
    root.check_undone([&] { root.save(first, "a.png", {0, 1, 1, 0}, shown); }, {"'c1'", "'owl'"});
  }
}

TEST_CASE("AnnotationFolder: proposals.jsonl lists the masks that began as a proposal") {
  const Labelling set;
  set.picture("a.png");
  set.picture("b.png");
  AnnotationFolder folder(set.options);
  const auto accept = [&](const std::string& name) {
    const AnnotationPicture picture = Labelling::named(folder, name);
    folder.save(picture, pixels({1, 4}, {0, 1, 1, 0}), folder.version(picture), {}, true);
  };
  Labelling::save(folder, "a.png", {0, 0, 1, 0});
  CHECK_FALSE(exists(set.options.root / "proposals.jsonl"));

  const std::string edited = "\xEF\xBB\xBF{ \"mask\": \"masks/train/a.png\", \"by\": 1 }\r\nnote";
  set.write("proposals.jsonl", edited);
  accept("a.png");
  accept("b.png");
  Labelling::save(folder, "b.png", {1, 1, 1, 0});
  const std::string second = "{\"mask\":\"masks/train/b.png\"}\n";
  CHECK(set.text_of("proposals.jsonl") == edited + '\n' + second);
  CHECK(set.trained().size() == 2);

  remove(set.options.root / "masks/train/a.png");
  Labelling::save(folder, "a.png", {0, 0, 1, 0});
  CHECK(set.text_of("proposals.jsonl") == "note\n" + second);
}

}  // namespace
}  // namespace encoding::testing
