// The page keeps the labels and the clicks, and this side only answers questions about them. So the
// page outlives a restart of the server.

#include <algorithm>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "common/output.hpp"
#include "encoding/train/stop_signal.hpp"
#include "interact/annotation_folder.hpp"
#include "interact/commands.hpp"
#include "interact/local_server.hpp"
#include "interact/model.hpp"
#include "interact/page.hpp"

namespace interact {
namespace {

using httplib::Request;
using httplib::Response;
using Picture = AnnotationFolder::Picture;

/// The mask for any list of clicks on one picture. It goes on from the last list's common start.
class ClickHistory {
 public:
  ClickHistory(Network& network, Image image, const ClickPredictorOptions& options)
      : predictor_(network, std::move(image), options) {}

  [[nodiscard]] const Image& image() const { return predictor_.image(); }

  Image mask_after(const Clicks& clicks) {
    detail::require(!clicks.empty() && clicks.size() <= 1000, "an object takes 1 to 1000 clicks");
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
  ClickPredictor<Network> predictor_;
  std::vector<ClickState> states_{1};  // after 0, 1, 2, ... clicks
};

class Annotator {
 public:
  Annotator(AnnotationFolder& folder, Network& network, const ClickPredictorOptions& options)
      : folder_(&folder), network_(&network), options_(&options) {}

  void add_routes(LocalServer& server) {
    const auto fixed = [](std::string_view content, const char* type) {
      return [content, type](const Request&, Response& response) {
        response.set_content(content.data(), content.size(), type);
      };
    };
    server.get("/", fixed(page_html, "text/html; charset=utf-8"));
    server.get(R"(/page\.css)", fixed(page_css, "text/css"));
    server.get(R"(/page\.js)", fixed(page_script, "text/javascript"));
    const auto own = [this](void (Annotator::*handle)(const Request&, Response&)) {
      return [this, handle](const Request& request, Response& response) {
        (this->*handle)(request, response);
      };
    };
    server.get("/folder", [this](const Request&, Response& response) { describe(response); });
    server.post("/classes", [this](const Request& request, Response& response) {
      folder_->add_class(request.body);
      describe(response);
    });
    server.get(R"(/pictures/(\w+)/pixels)", own(&Annotator::send_pixels));
    server.get(R"(/pictures/(\w+)/labels)", own(&Annotator::send_labels));
    server.post(R"(/pictures/(\w+)/labels)", own(&Annotator::save_labels));
    server.post(R"(/pictures/(\w+)/clicks)", own(&Annotator::send_object));
  }

 private:
  /// Requests name a picture by this, and never by a path.
  static std::string id_of(const Picture& picture) {
    detail::Digest digest;
    digest.add(picture.file.string());
    return digest.hex();
  }

  const Picture& open(const Request& request) {
    const std::string id = request.matches[1];
    if (picture_ != nullptr && id_of(*picture_) == id) return *picture_;
    const auto found = std::ranges::find(folder_->pictures(), id, id_of);
    detail::require(found != folder_->pictures().end(),
                    "the folder has no such picture; reload the page");
    Image image = folder_->image(*found);
    history_.emplace(*network_, std::move(image), *options_);
    return *(picture_ = &*found);
  }

  static void send(const Image& raster, Response& response) {
    response.set_header("X-Width", std::to_string(raster.size.width));
    response.set_content(reinterpret_cast<const char*>(raster.values.data()), raster.values.size(),
                         "application/octet-stream");
  }

  void describe(Response& response) const {
    Json json{{"classes", folder_->classes()}};
    for (const Color color : voc_palette())
      json["colors"].push_back({color.red, color.green, color.blue});
    for (const Picture& picture : folder_->pictures()) {
      json["pictures"].push_back({{"id", id_of(picture)},
                                  {"name", picture.name},
                                  {"labelled", detail::is_file(picture.mask)}});
    }
    response.set_content(json.dump(-1, ' ', false, Json::error_handler_t::replace),
                         "application/json");
  }

  /// Decoded here, so that the page shows just what the network and training see.
  void send_pixels(const Request& request, Response& response) {
    open(request);
    send(history_->image(), response);
  }

  void send_labels(const Request& request, Response& response) {
    const Picture& picture = open(request);
    response.set_header("X-Version", folder_->version(picture));
    send(folder_->labels(picture, history_->image().size), response);
  }

  void save_labels(const Request& request, Response& response) {
    const Picture& picture = open(request);
    Image labels(history_->image().size);
    detail::require(request.body.size() == labels.values.size(), request.body.size(),
                    " labels do not fill the picture of ", labels.size);
    detail::require(request.get_header_value("X-Version") == folder_->version(picture),
                    picture.mask.string(),
                    " has changed since this page read it; reload to see that mask");
    std::ranges::copy(request.body, labels.values.begin());
    folder_->save(picture, labels);
    response.set_header("X-Version", folder_->version(picture));
  }

  void send_object(const Request& request, Response& response) {
    open(request);
    Clicks clicks;
    try {
      for (const Json& click : Json::parse(request.body)) {
        clicks.push_back({click.at("x").get<double>(), click.at("y").get<double>(),
                          click.at("positive").get<bool>()});
      }
    } catch (const Json::exception& error) {
      detail::refuse("the clicks must be a list of {x, y, positive}: ", error.what());
    }
    send(history_->mask_after(clicks), response);
  }

  AnnotationFolder* folder_;
  Network* network_;
  const ClickPredictorOptions* options_;
  const Picture* picture_ = nullptr;
  std::optional<ClickHistory> history_;
};

}  // namespace

Work annotate(const AnnotateOptions& options, const Process& process) {
  detail::require(process.ranks == 1, "annotate runs on one rank, not ", process.ranks);
  const TrainedModel model(options, process);
  auto folder = std::make_shared<AnnotationFolder>(options.folder, options.classes);
  if (folder->outsiders() > 0) {
    process.say(detail::text("notice: left out ", detail::counted(folder->outsiders(), "link"),
                             " to pictures outside the folder"));
  }
  return [&options, model, folder](const Rank& rank) {
    LocalServer server(options.port);
    const std::unique_ptr<Network> network = model.load(rank);
    Annotator annotator(*folder, *network, options.clicking);
    annotator.add_routes(server);
    const StopSignal stop;
    rank.say(detail::text(detail::counted(std::ssize(folder->pictures()), "picture"), "; open ",
                          server.url(), " and stop with Ctrl-C"));
    if (options.json) print_json({{"url", server.url()}, {"pictures", folder->pictures().size()}});
    server.serve(StopSignal::received);
  };
}

}  // namespace interact
