#pragma once

// The page keeps the labels and the clicks, and this side only answers questions about them. So the
// page outlives a restart of the server.

#include <algorithm>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "encoding/cli/interact/annotate/cutter.hpp"
#include "encoding/cli/interact/annotate/numberings.hpp"
#include "encoding/cli/interact/annotate/proposals.hpp"
#include "encoding/cli/interact/local_server.hpp"
#include "encoding/cli/interact/model.hpp"
#include "encoding/cli/interact/page.hpp"
#include "encoding/io/distinct_palette.hpp"

namespace encoding::detail::program::interact {

using httplib::Request;
using httplib::Response;

/// The page holds a byte for each pixel, with this for the unlabelled ones.
inline constexpr std::uint8_t unlabelled_byte = 255;

inline std::uint8_t to_byte(std::uint16_t label) {
  return label == ignored ? unlabelled_byte : static_cast<std::uint8_t>(label);
}

class Annotator {
 public:
  /// Either model may be null.
  Annotator(AnnotationFolder& folder, Exif exif, ObjectCutter* cutter, Proposals* proposals)
      : folder_(&folder), exif_(exif), cutter_(cutter), proposals_(proposals) {
    numberings_.add(folder.classes());
    teach();
  }

  void add_routes(LocalServer& server) {
    for (const PageFile& file : page_files) {
      server.get_at_once('/' + std::string(file.name), [file](const Request&, Response& response) {
        response.set_content(file.content.data(), file.content.size(), file.type);
      });
    }
    server.get_at_once("/progress",
                       [this](const Request&, Response& response) { send(progress(), response); });
    server.get("/folder", [this](const Request&, Response& response) {
      folder_->refresh();
      teach();
      send(description(), response);
    });
    server.get("/classes",
               [this](const Request&, Response& response) { send(legend(), response); });
    server.post("/classes", [this](const Request& request, Response& response) {
      add_class(request, response);
    });
    server.get("/offered",
               [this](const Request&, Response& response) { send(Json(offered()), response); });
    server.post("/model", [this](const Request&, Response& response) {
      require(proposals_ != nullptr, "no model learns in this run");
      send(Json{{"file", proposals_->save_model(*folder_, exif_).string()}}, response);
    });
    server.post(R"(/pictures/(\w+)/view)", [this](const Request& request, Response& response) {
      response.status = 204;
      if (cutter_ == nullptr || request.matches[1] != open_.id) return;  // It has come late.
      if (const auto view = parse_prompt(request.body, open_.image->size).view)
        cutter_->look_at(*view);
    });
    const auto on_picture = [this](void (Annotator::*handle)(const Request&, Response&)) {
      return [this, handle](const Request& request, Response& response) {
        open(request.matches[1]);
        (this->*handle)(request, response);
      };
    };
    server.get(R"(/pictures/(\w+)/pixels)", on_picture(&Annotator::send_pixels));
    server.get(R"(/pictures/(\w+)/labels)", on_picture(&Annotator::send_labels));
    server.get(R"(/pictures/(\w+)/proposal)", on_picture(&Annotator::send_proposal));
    server.post(R"(/pictures/(\w+)/labels)", on_picture(&Annotator::save_labels));
    server.post(R"(/pictures/(\w+)/clicks)", on_picture(&Annotator::send_object));
  }

 private:
  static constexpr std::size_t pictures_ahead = 3;

  [[nodiscard]] std::vector<AnnotationPicture>::const_iterator find(const std::string& id) const {
    return std::ranges::find(folder_->pictures(), id, id_of);
  }

  void open(const std::string& id) {
    const auto found = find(id);
    require(found != folder_->pictures().end(), "the folder has no such picture; reload the page");
    picture_ = *found;
    const std::string stamp = stamp_of(picture_.file);
    if (id == open_.id && stamp == open_.stamp) return;
    visits_[id] = ++visit_count_;
    const bool follows_list = id != promised_ && found - find(open_.id) == 1;
    if (id == promised_) promised_.clear();
    open_ = {id, stamp, std::make_shared<const Image>(folder_->image_loader(picture_)())};
    if (cutter_ != nullptr) cutter_->open(open_, plan_ahead(follows_list));
  }

  /// The unlabelled pictures but the open one, in the order in which they are best labelled.
  [[nodiscard]] std::vector<std::string> offered() const {
    const std::vector<AnnotationPicture>& pictures = folder_->pictures();
    std::vector<std::size_t> order = spread_order(pictures.size());
    if (proposals_ == nullptr) {
      const std::size_t here = find(open_.id) - pictures.begin();
      std::ranges::sort(order, {},
                        [here](std::size_t place) { return std::pair(place <= here, place); });
    }
    std::vector<std::string> ids;
    for (const std::size_t place : order) {
      if (!is_file(pictures[place].mask)) ids.push_back(id_of(pictures[place]));
    }
    std::erase(ids, open_.id);
    sort_for_offering(ids, proposals_ != nullptr ? proposals_->progress().doubts : Doubts(),
                      visits_);
    std::ranges::stable_partition(ids, [this](const std::string& id) { return id == promised_; });
    return ids;
  }

  /// The user goes on either as offered or through the list, and most likely as last time.
  std::vector<EncodingJob> plan_ahead(bool follows_list) {
    std::vector<std::string> ids = offered();
    if (!ids.empty() && cutter_->name() == "sam") promised_ = ids.front();
    if (const auto next = find(open_.id) + 1; next != folder_->pictures().end())
      ids.insert(ids.begin() + (ids.empty() || follows_list ? 0 : 1), id_of(*next));
    std::vector<EncodingJob> jobs;
    for (std::size_t i = 0; i < ids.size() && jobs.size() < pictures_ahead; ++i) {
      if (std::ranges::count(jobs, ids[i], &EncodingJob::picture) > 0) continue;
      const AnnotationPicture& picture = *find(ids[i]);
      jobs.push_back({ids[i], stamp_of(picture.file), folder_->image_loader(picture)});
    }
    return jobs;
  }

  void teach() {
    if (proposals_ != nullptr) proposals_->teach(*folder_);
  }

  static void send(const Image& raster, Response& response) {
    response.set_header("X-Width", std::to_string(raster.size.width));
    response.set_content(reinterpret_cast<const char*>(raster.values.data()), raster.values.size(),
                         "application/octet-stream");
  }
  static void send(const Mask& mask, Response& response) {
    Image labels(mask.size);
    std::ranges::transform(mask.values, labels.values.begin(), to_byte);
    send(labels, response);
  }
  static void send(const Json& json, Response& response) {
    response.set_content(json.dump(-1, ' ', false, Json::error_handler_t::replace),
                         "application/json");
  }

  /// It runs on any thread.
  [[nodiscard]] Json progress() const {
    const EncodingProgress encoder = cutter_ != nullptr ? cutter_->progress() : EncodingProgress();
    Json json{{"ready", encoder.ready},
              {"damaged", encoder.damaged},
              {"encoding", encoder.is_busy},
              {"learning", nullptr}};
    if (proposals_ == nullptr) return json;
    const LearningProgress learner = proposals_->progress();
    const ProposalScores scores = proposals_->scores();
    json["learning"] = {{"pictures", learner.head ? learner.head->pictures : 0},
                        {"seconds", learner.head ? learner.head->seconds : 0},
                        {"fitting", learner.is_fitting},
                        {"idle", learner.is_idle},
                        {"failure", learner.failure},
                        {"scored", scores.pictures()},
                        {"miou", scores.mean_iou()}};
    return json;
  }

  Json legend() {
    const Names classes = folder_->classes();
    Json json{{"classes", classes},
              {"background", to_byte(folder_->background())},
              {"numbering", numberings_.add(classes)}};
    for (const Color color : distinct_palette())
      json["colors"].push_back({color.red, color.green, color.blue});
    return json;
  }

  Json description() {
    Json json = legend();
    json["model"] = cutter_ != nullptr ? Json(cutter_->name()) : Json();
    json["learns"] = proposals_ != nullptr;
    for (const AnnotationPicture& picture : folder_->pictures()) {
      json["pictures"].push_back(
          {{"id", id_of(picture)}, {"name", picture.name}, {"labelled", is_file(picture.mask)}});
    }
    return json;
  }

  /// A class that someone else has just added is no error: the page did not show it.
  void add_class(const Request& request, Response& response) {
    const Names current = folder_->classes();
    const Names shown = numberings_.of(request, current);
    const std::string name = clean_name(request.body);
    require(std::ranges::count(shown, name) == 0 || std::ranges::count(current, name) == 0,
            "there is a class '", name, "' already");
    const Index added = folder_->add_class(name);
    Json json = description();
    json["added"] = added;
    send(json, response);
  }

  /// Decoded here, so that the page shows just what the network and training see.
  void send_pixels(const Request& /*request*/, Response& response) { send(*open_.image, response); }

  void send_labels(const Request& /*request*/, Response& response) {
    const std::string version = folder_->version(picture_);
    send(folder_->load(picture_).mask, response);
    response.set_header("X-Version", version);
  }

  void send_proposal(const Request& request, Response& response) {
    response.status = 204;
    if (proposals_ == nullptr) return;
    const Names numbering = numberings_.of(request, folder_->classes());
    if (const std::optional<Mask> mask = proposals_->propose(open_.id, *open_.image, numbering)) {
      response.status = 200;
      send(*mask, response);
    }
  }

  void save_labels(const Request& request, Response& response) {
    Mask mask(open_.image->size);
    require(request.body.size() == mask.values.size(), request.body.size(),
            " labels do not fill the picture of ", mask.size);
    std::ranges::transform(request.body, mask.values.begin(), [](std::uint8_t byte) {
      return byte == unlabelled_byte ? ignored : std::uint16_t{byte};
    });
    const Names numbering = numberings_.of(request, folder_->classes());
    response.set_header(
        "X-Version", folder_->save(picture_, mask, request.get_header_value("X-Version"), numbering,
                                   request.has_header("X-Proposal")));
    if (proposals_ != nullptr) proposals_->note_save(open_.id, mask);
    teach();
  }

  void send_object(const Request& request, Response& response) {
    require(cutter_ != nullptr,
            "this run has no model for clicks; draw with the brush or a polygon");
    const ObjectPrompt prompt = parse_prompt(request.body, open_.image->size);
    naming_large_image(picture_.file, cutter_->name() == "sam",
                       [&] { send(cutter_->cut(prompt), response); });
  }

  using Doubts = std::map<std::string, double>;

  AnnotationFolder* folder_;
  Exif exif_;
  ObjectCutter* cutter_;
  Proposals* proposals_;
  Numberings numberings_;
  AnnotationPicture picture_;  // that of the latest request
  OpenPicture open_;
  std::map<std::string, std::size_t> visits_;  // when each picture was last opened, by id
  std::size_t visit_count_ = 0;
  // SAM encodes this picture next, so it stays the first on offer whatever a refit says.
  std::string promised_;
};

}  // namespace encoding::detail::program::interact
