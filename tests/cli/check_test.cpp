#include "cli/program.hpp"
#include "encoding/io/find_images.hpp"

namespace encoding::testing {

TEST_CASE("check says what it chose, and fails if it cannot say it") {
  const Workspace space;
  const std::string check = "$segment check --data-root data --threads 1 ";
  const std::string table = space.run(check).out;
  for (const char* const part : {"layout: plain", "data/images/val (all 40x40)", "data/masks/val"})
    CHECK_MESSAGE(table.find(part) != std::string::npos, part);
  const Json split = space.run(check + "--json").json()["splits"]["train"];
  CHECK(split["labels_from"] == "data/masks/train");
  CHECK(split["sizes"]["median"]["width"] == 40);
  space.expect(1, check + ">/dev/full", {"standard output"});
  space.run(check + "--crop-size 32", {"--crop-size has no effect", "--draw"});
}

TEST_CASE("check replaces its own drawings, and no others unasked") {
  const Workspace space;
  const std::string draw =
      "$segment check --data-root data --threads 1 --base-size 40 --crop-size 32 "
      "--draw-count 1 --draw ";
  space.run(draw + "preview");
  space.run(draw + "preview --hflip 1");
  const fs::path drawing = detail::files_ending_in(space / "preview", ".png").at(0);
  write_file(drawing, "my notes");
  space.expect(2, draw + "preview", {"--overwrite"});
  CHECK(content_of(drawing) == "my notes");
  space.run(draw + "preview --overwrite");
  CHECK(content_of(drawing) != "my notes");
  space.expect(2, draw + "data/masks/train --overwrite", {"part of the data set"});
}

}  // namespace encoding::testing
