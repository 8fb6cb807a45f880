#include "encoding/io/outputs.hpp"

#include <doctest/doctest.h>

#include "support/refusals.hpp"
#include "support/scratch.hpp"

namespace encoding::testing {
namespace {

void put_output(const OutputOptions& options, const std::filesystem::path& file,
                const std::string& content) {
  Outputs(options).write(file, [&](const auto& draft) { write_file(draft, content); });
}

}  // namespace

TEST_CASE("only unedited output of the same kind is replaced without being asked") {
  const Scratch folder;
  put_output({"predictions"}, folder / "out/a.png", "first");
  std::filesystem::rename(folder / "out", folder / "moved");
  const auto file = folder / "moved/a.png";
  put_output({"predictions"}, file, "later");
  check_mentions(refusal([&] { put_output({"drawings"}, file, "x"); }), {"a.png", "`overwrite`"});

  std::filesystem::copy_file(file, folder / "moved/kept.png");
  CHECK_THROWS_AS(put_output({"predictions"}, folder / "moved/kept.png", "x"), InputError);

  const auto written = last_write_time(file);
  write_file(file, "laser");
  last_write_time(file, written);
  CHECK_THROWS_AS(put_output({"predictions"}, file, "x"), InputError);
  CHECK(content_of(file) == "laser");
  put_output({"predictions", true}, file, "told");
  CHECK(content_of(file) == "told");
}

TEST_CASE("inputs are spared under any name, also with overwrite") {
  const Scratch folder;
  write_file(folder / "photo.png", "photo");
  write_file(folder / "masks/a.png", "truth");
  create_symlink(folder / "photo.png", folder / "link.png");
  create_directory_symlink(folder / "masks", folder / "alias");
  const OutputOptions options{"predictions", true, {folder / "photo.png", folder / "masks"}};
  for (const char* const name : {"photo.png", "link.png", "alias/a.png", "masks/new/b.png"}) {
    CHECK_THROWS_AS(put_output(options, folder / name, "x"), InputError);
  }
  CHECK(content_of(folder / "photo.png") == "photo");
  CHECK(content_of(folder / "masks/a.png") == "truth");
  put_output(options, folder / "masks2/a.png", "x");
}

TEST_CASE("an output that fails leaves the earlier one, and its error has the real name") {
  const Scratch folder;
  put_output({"exports"}, folder / "m.pth", "whole");
  const auto fail = [](const std::filesystem::path& draft) {
    write_file(draft, "half");
    throw Error("cannot write " + draft.string());
  };
  CHECK_THROWS_WITH(Outputs({"exports"}).write(folder / "m.pth", fail),
                    ("cannot write " + (folder / "m.pth").string()).c_str());
  CHECK(content_of(folder / "m.pth") == "whole");
  CHECK(std::distance(std::filesystem::directory_iterator(folder.path()), {}) == 2);
}

TEST_CASE("a finished draft that cannot be renamed is kept and named") {
  const Scratch folder;
  std::string message;
  try {
    AtomicFile file(folder / "weights");
    file.write("hours of work");
    write_file(folder / "weights/in the way", "");
    file.commit();
  } catch (const Error& error) {
    message = error.what();
  }
  CHECK(content_of(message.substr(message.rfind(' ') + 1)) == "hours of work");
}

}  // namespace encoding::testing
