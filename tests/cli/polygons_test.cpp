#include "cli/program.hpp"
#include "encoding/data.hpp"

namespace encoding::testing {

TEST_CASE("predict --polygons: the file gives the masks back, the same on any number of ranks") {
  const Workspace space;
  write_file(space / "data/images/train/1.png", "not an image");
  const std::string predict =
      "$segment predict data/images --polygons --skip-bad --threads 1" + trained_weights();
  space.run(predict + "--out one");
  space.run(predict + "--out two --ranks 2");
  CHECK(content_of(space / "one/polygons.json") == content_of(space / "two/polygons.json"));

  fs::copy(space / "one/polygons.json", space / "data/polygons.json");
  const SegmentationData data = Coco(space / "data", "train", {.check = false});
  CHECK(data.info().class_names ==
        std::vector<std::string>{"ground", "disc", "square", "triangle"});
  const Json file = Json::parse(content_of(space / "one/polygons.json"));
  REQUIRE(data.size() == std::ssize(find_images(space / "data/images")) - 1);
  CHECK(std::ssize(file["annotations"]) > data.size());
  for (Index i = 0; i < data.size(); ++i) {
    const std::string name = file["images"][i]["file_name"];
    CHECK((data.load(i).mask == read_mask(space / "one" / name)));
  }

  space.run(predict + "--out one");
  write_file(space / "one/polygons.json", "corrected by hand");
  space.refused(predict + "--out one", {"one/polygons.json", "--overwrite"});
}

}  // namespace encoding::testing
