#pragma once

// The page keeps the labels and the clicks, and this side only answers questions about them. So the
// page outlives a restart of the server.

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "encoding/cli/interact/local_server.hpp"
#include "encoding/cli/interact/model.hpp"
#include "encoding/cli/interact/page.hpp"
#include "encoding/cli/output.hpp"
#include "encoding/interactive/annotation_folder.hpp"
#include "encoding/io/distinct_palette.hpp"

namespace encoding::detail::program::interact {

using httplib::Request;
using httplib::Response;

/// The mask for any list of clicks on one picture. It goes on from the last list's common start.
class ClickHistory {
 public:
  ClickHistory(FbrsNetwork& network, Image image, const ClickPredictorOptions& options)
      : predictor_(network, std::move(image), options) {}

  [[nodiscard]] const Image& image() const { return predictor_.image(); }

  Image mask_after(const Clicks& clicks) {
    require(!clicks.empty() && clicks.size() <= 1000, "an object takes 1 to 1000 clicks");
    const Clicks& known = states_.back().clicks;
    const auto shared = std::mismatch(clicks.begin(), clicks.end() - 1, known.begin(), known.end());
    states_.resize(shared.first - clicks.begin() + 1);
    predictor_.restore(states_.back());
    Image mask;
    for (auto next = shared.first; next != clicks.end(); ++next) {
      mask = predictor_.click(*next);
      states_.push_back(predictor_.state());
    }
    return mask;
  }

 private:
  ClickPredictor<FbrsNetwork> predictor_;
  std::vector<ClickState> states_{1};  // after 0, 1, 2, ... clicks
};

/// The page holds a byte for each pixel, with this for the unlabelled ones.
inline constexpr std::uint8_t unlabelled_byte = 255;

inline std::uint8_t to_byte(std::uint16_t label) {
  return label == ignored ? unlabelled_byte : static_cast<std::uint8_t>(label);
}

/// The class lists that pages were sent, by which a save tells what its numbers meant.
class Numberings {
 public:
  /// Returns the list's id, which the page sends back as X-Numbering.
  std::string add(const Names& classes) {
    latest_ = classes;
    return lists_.try_emplace(id_of(classes), classes).first->first;
  }

  /// A request that names no list means the latest. One from before a restart is known if the list
  /// has only grown since.
  [[nodiscard]] Names of(const Request& request, Names current) const {
    const std::string id = request.get_header_value("X-Numbering");
    if (id.empty()) return latest_;
    if (const auto found = lists_.find(id); found != lists_.end()) return found->second;
    while (!current.empty() && id_of(current) != id) current.pop_back();
    require(!current.empty(),
            "the class list has changed since this page read it; put it back, or reload");
    return current;
  }

 private:
  static std::string id_of(const Names& classes) {
    Digest digest;
    for (const std::string& name : classes) digest.add(name);
    return digest.hex();
  }

  std::map<std::string, Names> lists_;
  Names latest_;
};

class Annotator {
 public:
  Annotator(AnnotationFolder& folder, FbrsNetwork& network, const ClickPredictorOptions& options)
      : folder_(&folder), network_(&network), options_(&options) {
    numberings_.add(folder.classes());
  }

  void add_routes(LocalServer& server) {
    const auto fixed = [](std::string_view content, const char* type) {
      return [content, type](const Request&, Response& response) {
        response.set_content(content.data(), content.size(), type);
      };
    };
    server.get("/", fixed(page_html, "text/html; charset=utf-8"));
    server.get(R"(/page\.css)", fixed(page_css, "text/css"));
    server.get(R"(/page\.js)", fixed(page_script, "text/javascript"));
    server.get("/folder", [this](const Request&, Response& response) {
      folder_->refresh();
      send(description(), response);
    });
    server.get("/classes",
               [this](const Request&, Response& response) { send(legend(), response); });
    server.post("/classes", [this](const Request& request, Response& response) {
      add_class(request, response);
    });
    const auto on_picture = [this](void (Annotator::*handle)(const Request&, Response&)) {
      return [this, handle](const Request& request, Response& response) {
        find_picture(request.matches[1]);
        naming_large_image(picture_.file, [&] { (this->*handle)(request, response); });
      };
    };
    server.get(R"(/pictures/(\w+)/pixels)", on_picture(&Annotator::send_pixels));
    server.get(R"(/pictures/(\w+)/labels)", on_picture(&Annotator::send_labels));
    server.post(R"(/pictures/(\w+)/labels)", on_picture(&Annotator::save_labels));
    server.post(R"(/pictures/(\w+)/clicks)", on_picture(&Annotator::send_object));
  }

 private:
  /// Requests name a picture by this, and never by a path.
  static std::string id_of(const AnnotationPicture& picture) {
    Digest digest;
    digest.add(picture.file.string());
    return digest.hex();
  }

  void find_picture(const std::string& id) {
    const auto found = std::ranges::find(folder_->pictures(), id, id_of);
    require(found != folder_->pictures().end(), "the folder has no such picture; reload the page");
    if (found->file != picture_.file) history_.reset();
    picture_ = *found;
  }

  ClickHistory& history() {
    if (!history_) history_.emplace(*network_, folder_->load(picture_).image, *options_);
    return *history_;
  }

  static void send(const Image& raster, Response& response) {
    response.set_header("X-Width", std::to_string(raster.size.width));
    response.set_content(reinterpret_cast<const char*>(raster.values.data()), raster.values.size(),
                         "application/octet-stream");
  }
  static void send(const Json& json, Response& response) {
    response.set_content(json.dump(-1, ' ', false, Json::error_handler_t::replace),
                         "application/json");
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
  void send_pixels(const Request& /*request*/, Response& response) {
    history_.reset();
    send(history().image(), response);
  }

  void send_labels(const Request& /*request*/, Response& response) {
    const std::string version = folder_->version(picture_);
    const Mask mask = folder_->load(picture_).mask;
    Image labels(mask.size);
    std::ranges::transform(mask.values, labels.values.begin(), to_byte);
    response.set_header("X-Version", version);
    send(labels, response);
  }

  void save_labels(const Request& request, Response& response) {
    Mask mask(history().image().size);
    require(request.body.size() == mask.values.size(), request.body.size(),
            " labels do not fill the picture of ", mask.size);
    std::ranges::transform(request.body, mask.values.begin(), [](std::uint8_t byte) {
      return byte == unlabelled_byte ? ignored : std::uint16_t{byte};
    });
    const Names numbering = numberings_.of(request, folder_->classes());
    response.set_header(
        "X-Version",
        folder_->save(picture_, mask, request.get_header_value("X-Version"), numbering));
  }

  void send_object(const Request& request, Response& response) {
    Clicks clicks;
    try {
      for (const Json& click : Json::parse(request.body)) {
        clicks.push_back({click.at("x").get<double>(), click.at("y").get<double>(),
                          click.at("positive").get<bool>()});
      }
    } catch (const Json::exception& error) {
      refuse("the clicks must be a list of {x, y, positive}: ", error.what());
    }
    send(history().mask_after(clicks), response);
  }

  AnnotationFolder* folder_;
  FbrsNetwork* network_;
  const ClickPredictorOptions* options_;
  Numberings numberings_;
  AnnotationPicture picture_;  ///< That of the latest request.
  std::optional<ClickHistory> history_;
};

inline std::string secret_for(const std::filesystem::path& folder, const Rank& rank) {
  const std::filesystem::path file = secret_file_of(folder);
  if (const auto stored = stored_secret(file)) return *stored;
  rank.say("notice: cannot keep the address's secret in " + file.string() +
           ", so a restart will change the address; set XDG_STATE_HOME to a folder of your own");
  return random_secret();
}

inline Work annotate(const AnnotateOptions& options, const ProgramProcess& process) {
  require(process.ranks == 1, "annotate runs on one rank, not ", process.ranks);
  require(is_folder(options.data.root), options.data.root.string(),
          " is no folder; give the one that holds the pictures");
  return [&options, model = TrainedModel(options, process)](const DeviceRank& rank) {
    LocalServer server(options.port, secret_for(options.data.root, rank));
    const std::unique_ptr<FbrsNetwork> network = model.load(rank);
    // It comes last, so that a call that is refused for another cause adds no class.
    AnnotationFolder folder(options.data, options.added_classes);
    if (folder.outsiders() > 0) {
      rank.say(text("notice: left out ", counted(folder.outsiders(), "link"),
                    " to pictures outside the folder"));
    }
    Annotator annotator(folder, *network, model.clicking());
    annotator.add_routes(server);
    const StopSignal stop;
    rank.say(text(counted(std::ssize(folder.pictures()), "picture"), "; open ", server.url(),
                  " and stop with Ctrl-C"));
    if (options.json) print_json({{"url", server.url()}, {"pictures", folder.pictures().size()}});
    server.serve(StopSignal::received);
  };
}

}  // namespace encoding::detail::program::interact
