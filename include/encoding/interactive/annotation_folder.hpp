#pragma once

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <system_error>
#include <utility>
#include <vector>

#include "encoding/interactive/annotation_state.hpp"
#include "encoding/interactive/file_changes.hpp"
#include "encoding/interactive/list_editing.hpp"
#include "encoding/interactive/proposal_record.hpp"

namespace encoding {

/// A folder of pictures that is being labelled, and is a data set for `Folder` all the while.
///
/// Masks are found, read and saved in the folder's own layout and label reading. A picture outside
/// the splits is copied into `train` when its mask is saved. After each change the folder is read
/// again as training reads it; if any other file has dropped out or changed its meaning, the change
/// is undone and refused. Several processes may label one folder. No link that leads out of the
/// folder is shown or written through.
///
///     AnnotationFolder folder({.root = "photos"}, {"cat", "dog"});
///     const AnnotationPicture picture = folder.pictures().front();
///     const std::string version = folder.version(picture);
///     Mask mask = folder.load(picture).mask;
///     *mask.at(20, 30) = 1;
///     folder.save(picture, mask, version);
class AnnotationFolder {
 public:
  /// The most classes that a folder may have: an indexed PNG has room for these and for unlabelled
  /// pixels.
  static constexpr Index most_classes = 255;

  /// `more_classes` join the class list, unless they are in it. A folder with no list starts with
  /// "background", and with "object" if no others are given.
  explicit AnnotationFolder(DataOptions options, const std::vector<std::string>& more_classes = {})
      : options_(for_labelling(std::move(options))) {
    const detail::FolderTurn turn(options_.root);
    if (more_classes.empty()) {
      state_ = read_state();
    } else {
      start_with(more_classes);
    }
    options_.progress = nullptr;
  }

  /// Reads the folder again, for what others have changed.
  void refresh() {
    const detail::FolderTurn turn(options_.root);
    state_ = read_state();
  }

  [[nodiscard]] const std::filesystem::path& root() const { return options_.root; }
  /// The pictures, as of the last `refresh` or change.
  [[nodiscard]] const std::vector<AnnotationPicture>& pictures() const { return state_->pictures; }
  /// How many pictures were left out as links to other places.
  [[nodiscard]] Index outsiders() const { return state_->outsiders; }

  /// The class list as it is on disk.
  [[nodiscard]] const std::vector<std::string>& classes() {
    if (detail::find_class_names(options_) != state_->classes) refresh();
    return state_->classes;
  }
  /// What a picture with no mask is filled with: the class that is named as the background, else
  /// what black means in the masks, which may be `ignored`.
  [[nodiscard]] std::uint16_t background() const {
    if (const auto named = detail::background_class(state_->classes))
      return static_cast<std::uint16_t>(*named);
    return state_->convention.reading.target(detail::grey_label(0)).value_or(0);
  }

  /// The picture and its classes, as training sees them.
  [[nodiscard]] Sample load(const AnnotationPicture& picture) {
    static_cast<void>(classes());
    return load(picture, *state_);
  }
  /// A function that loads a labelled picture as `load` does now, on any thread.
  [[nodiscard]] std::function<Sample()> sample_loader(const AnnotationPicture& picture) const {
    return loader(picture, *state_);
  }
  /// Likewise for any picture's pixels alone. It fails only if the picture itself is damaged.
  [[nodiscard]] std::function<Image()> image_loader(const AnnotationPicture& picture) const {
    return
        [load = sample_loader(picture), picture, root = options_.root, reading = options_.image] {
          try {
            return load().image;  // A mask can decide whether the EXIF orientation applies.
          } catch (const InputError&) {
            return read_image(inside(picture.file, root), reading);
          }
        };
  }
  /// A token for the mask's state on disk. It changes whenever the mask does, and is "none" while
  /// there is no mask.
  [[nodiscard]] std::string version(const AnnotationPicture& picture) const {
    if (!exists(inside(picture.mask))) return "none";
    return detail::Digest().add(detail::file_bytes(picture.mask)).hex();
  }

  /// Replaces the mask that has the `version` by one of classes and `ignored`, and returns the new
  /// version. If `numbering` is given, it is the class list as it was when the mask was drawn.
  /// `began_as_proposal` lists it in the folder's proposals.jsonl, where later saves leave it.
  /// Each file is replaced whole, and is on disk when this returns.
  std::string save(const AnnotationPicture& chosen, const Mask& mask,
                   const std::string& version_read, const std::vector<std::string>& numbering = {},
                   bool began_as_proposal = false) {
    const std::filesystem::path file = chosen.file;  // `chosen` may be part of the state.
    const detail::FolderTurn turn(options_.root);
    state_ = read_state();
    const AnnotationPicture picture = picture_of(file, *state_);
    detail::require(version(picture) == version_read, picture.mask.string(),
                    " has changed since this page read it; reload to see that mask");
    require_classes(mask, numbering);
    require_own_mask(picture);
    const std::string bytes = encode(picture, mask);
    const bool joins = joins_train(picture);

    detail::FileChanges changes;
    write_missing_class_list(changes);
    if (began_as_proposal || !exists(picture.mask))
      record_origin(picture, began_as_proposal, changes);
    // The mask comes before the image: training passes over a mask with no image, and refuses the
    // reverse.
    changes.write(inside(picture.mask), bytes);
    if (!exists(inside(picture.in_data_set)))
      changes.write(picture.in_data_set, detail::file_bytes(picture.file));
    if (const std::filesystem::path& list = state_->train_folders.list; joins && !list.empty())
      changes.write(inside(list), detail::with_line(detail::file_bytes(list), picture.sample));
    conclude(changes, "the mask of " + picture.name + " is not saved", [&](const auto& later) {
      const AnnotationPicture& saved = picture_of(file, later);
      detail::require(saved.mask == picture.mask && (!joins || saved.split == "train"),
                      "training would not find it at ", picture.mask.string(),
                      "; give `image_dir` and `mask_dir`");
      detail::require(load(saved, later).mask == mask,
                      "training would read other classes from it; "
                      "say what the masks' values mean with `label_map` or `ignore_index`");
    });
    return version(picture);
  }

  /// Appends a class to the list as it is on disk, unless it is there, and returns its number.
  Index add_class(const std::string& name) {
    const detail::FolderTurn turn(options_.root);
    state_ = read_state();
    detail::FileChanges changes;
    const std::string clean = detail::clean_name(name);
    if (std::ranges::count(state_->classes, clean) == 0) {
      write_missing_class_list(changes);
      append_class(clean, changes);
      conclude(changes, "the class '" + detail::printable(clean) + "' is not added",
               [&](const auto& later) { require_storable(clean, later); });
    }
    return std::ranges::find(state_->classes, clean) - state_->classes.begin();
  }

 private:
  using State = detail::AnnotationState;

  static DataOptions for_labelling(DataOptions options) {
    detail::require(detail::is_folder(options.root), options.root.string(),
                    " is no folder; give the one that holds the pictures");
    options.root = canonical(options.root);
    options.dataset = "folder";
    options.image.channels = 3;
    options.val_fraction = 0;
    options.recorded.reset();
    options.recorded_reading.clear();
    options.recorded_classes = {"background", "object"};
    return options;
  }

  State read_state() {
    static_cast<void>(writable_list(detail::find_class_list(options_)));
    State state(options_, copies_);
    detail::require(!state.pictures.empty(), options_.root.string(), " holds no picture",
                    state.outsiders > 0 ? ", only links that lead out of it; copy them in" : "");
    detail::require(std::ssize(state.classes) <= most_classes, options_.root.string(), " has ",
                    state.classes.size(), " classes, but annotate takes at most ", most_classes);
    for (const AnnotationPicture& picture : state.pictures) {
      detail::require(detail::lower_case(picture.mask.extension().string()) == ".png",
                      picture.mask.string(),
                      " is no PNG, and annotate saves no other format; "
                      "convert the masks to PNG");
    }
    return state;
  }

  /// The folder may be unreadable until the classes are added: its masks may use them already.
  void start_with(const std::vector<std::string>& more_classes) {
    try {
      state_ = read_state();
    } catch (const InputError&) {
      state_.reset();
    }
    detail::FileChanges changes;
    if (detail::find_class_list(options_).empty())
      changes.write(inside(options_.root / "classes.txt"), "background\n");
    for (const std::string& name : more_classes) append_class(detail::clean_name(name), changes);
    conclude(changes, "`more_classes` has added nothing", [&](const auto& later) {
      for (const std::string& name : more_classes)
        require_storable(detail::clean_name(name), later);
    });
  }

  /// Keeps the changes if training reads all else as before, and `check` accepts the new state.
  template <class Check>
  void conclude(detail::FileChanges& changes, const std::string& outcome, const Check& check) {
    try {
      State later = read_state();
      if (state_) state_->require_kept_in(later);
      check(later);
      state_ = std::move(later);
      changes.keep();
    } catch (const InputError& error) {
      detail::refuse(outcome, ": ", error.what());
    }
  }

  /// The path itself, unless it leads out of the folder.
  static std::filesystem::path inside(const std::filesystem::path& path,
                                      const std::filesystem::path& root) {
    detail::require(detail::stays_inside(path, root), path.string(),
                    " is a link that leads out of ", root.string(), "; put the file itself there");
    return path;
  }
  [[nodiscard]] std::filesystem::path inside(const std::filesystem::path& path) const {
    return inside(path, options_.root);
  }
  /// The list that `options.classes` names may be anywhere.
  [[nodiscard]] std::filesystem::path writable_list(const std::filesystem::path& list) const {
    return list.empty() || list == options_.classes ? list : inside(list);
  }

  static const AnnotationPicture& picture_of(const std::filesystem::path& file,
                                             const State& state) {
    const auto found = std::ranges::find(state.pictures, file, &AnnotationPicture::file);
    detail::require(found != state.pictures.end(), file.string(),
                    " is not among the folder's pictures");
    return *found;
  }

  [[nodiscard]] std::function<Sample()> loader(const AnnotationPicture& picture,
                                               const State& state) const {
    return [picture, root = options_.root, image = options_.image,
            reading = state.convention.reading] {
      const bool has_mask = exists(inside(picture.mask, root));
      const detail::Entry entry{picture.name, inside(picture.file, root),
                                has_mask ? picture.mask : ""};
      return SegmentationData({.entries = {entry}, .reading = reading, .image = image}).load(0);
    };
  }
  [[nodiscard]] Sample load(const AnnotationPicture& picture, const State& state) const {
    Sample sample = loader(picture, state)();
    if (!exists(picture.mask)) std::ranges::fill(sample.mask.values, background());
    return sample;
  }

  void record_origin(const AnnotationPicture& picture, bool is_proposal,
                     detail::FileChanges& changes) const {
    const std::filesystem::path file = inside(options_.root / detail::proposal_record_name);
    const std::string earlier = exists(file) ? detail::file_bytes(file) : "";
    const std::string record = detail::with_proposal_entry(
        earlier, picture.mask.lexically_relative(options_.root), is_proposal);
    if (record != earlier) changes.write(file, record);
  }

  [[nodiscard]] std::string encode(const AnnotationPicture& picture, const Mask& mask) const {
    const Size size = load(picture, *state_).image.size;
    detail::require_mask(mask);
    detail::require(mask.size == size, "the mask is ", mask.size, ", but ", picture.name, " is ",
                    size);
    const bool is_labelled = exists(picture.mask);
    const std::filesystem::path& example = is_labelled ? picture.mask : state_->example_mask;
    const std::string bytes = example.empty() ? "" : detail::file_bytes(example);
    detail::StoredMask earlier = is_labelled ? detail::decode_mask(bytes) : detail::StoredMask();
    if (options_.image.exif != Exif::ignore)
      earlier.codes = detail::upright(std::move(earlier.codes), earlier.orientation);
    return detail::MaskEncoder(state_->convention, bytes).encode(mask, std::move(earlier));
  }

  /// A class may have been renamed since the mask was drawn, but not moved or removed.
  void require_classes(const Mask& mask, const std::vector<std::string>& numbering) const {
    const std::vector<std::string>& names = state_->classes;
    std::vector<bool> is_used(ignored + 1);
    for (const std::uint16_t label : mask.values) is_used[label] = true;
    for (std::size_t label = 0; label < ignored; ++label) {
      if (!is_used[label]) continue;
      detail::require(label < names.size(), "there is no class ", label, "; they are 0-",
                      names.size() - 1);
      if (label >= numbering.size() || numbering[label] == names[label]) continue;
      detail::require(std::ranges::count(names, numbering[label]) == 0 &&
                          std::ranges::count(numbering, names[label]) == 0,
                      "class ", label, " was '", numbering[label],
                      "' when this was drawn, but the "
                      "class list has been reordered and it is '",
                      names[label], "'; put the list back and save again, or reload");
    }
  }

  /// A save writes through links, so it would change every picture's mask that leads to one file.
  void require_own_mask(const AnnotationPicture& picture) const {
    if (!exists(picture.mask)) return;
    for (const AnnotationPicture& other : state_->pictures) {
      std::error_code absent;
      if (other.file == picture.file || !equivalent(other.mask, picture.mask, absent)) continue;
      detail::require(canonical(other.mask) != canonical(picture.mask), picture.mask.string(),
                      " is also the mask of ", other.name, "; give each picture a file of its own");
    }
  }

  /// A picture that no split has joins `train`. It stays out if it is labelled already or another
  /// list names it, since then someone has kept it out on purpose.
  [[nodiscard]] bool joins_train(const AnnotationPicture& picture) const {
    if (!picture.split.empty()) return false;
    if (!exists(picture.in_data_set)) return true;
    if (exists(picture.mask)) return false;
    detail::PairedFolders folders = state_->train_folders;
    for (const auto& list : detail::files_ending_in(folders.list.parent_path(), ".txt")) {
      folders.list = list;
      if (list != detail::find_class_list(options_) &&
          detail::AnnotationSplit::files_named_in(detail::pair_files(folders))
              .contains(picture.in_data_set)) {
        return false;
      }
    }
    return true;
  }

  void write_missing_class_list(detail::FileChanges& changes) const {
    if (!detail::find_class_list(options_).empty()) return;
    changes.write(inside(options_.root / "classes.txt"),
                  detail::listed(state_->classes, most_classes, "\n") + '\n');
  }

  void append_class(const std::string& name, detail::FileChanges& changes) const {
    std::vector<std::string> names = detail::find_class_names(options_);
    if (std::ranges::count(names, name) > 0) return;
    const std::filesystem::path list = writable_list(detail::find_class_list(options_));
    changes.write(list, detail::with_class(list, names, name));
    names.push_back(name);
    if (!reads_as(names)) {
      detail::refuse("'", detail::printable(name), "' cannot be a class in ", list.string(),
                     "; give another name");
    }
    const std::filesystem::path colors = writable_list(detail::find_color_list(options_));
    if (!colors.empty() && colors != list)
      changes.write(colors, detail::with_colored_class(colors, name));
  }

  [[nodiscard]] bool reads_as(const std::vector<std::string>& names) const {
    try {
      return detail::find_class_names(options_) == names;
    } catch (const InputError&) {
      return false;
    }
  }

  static void require_storable(const std::string& name, const State& state) {
    const Index number = std::ranges::find(state.classes, name) - state.classes.begin();
    detail::require(state.convention.can_store(static_cast<std::uint16_t>(number)),
                    "no value or colour in the masks would mean '", name,
                    "'; add it to the class list by hand, and give it one with `label_map`");
  }

  DataOptions options_;
  detail::CopyFinder copies_;
  std::optional<State> state_;  ///< Empty only during construction.
};

}  // namespace encoding
