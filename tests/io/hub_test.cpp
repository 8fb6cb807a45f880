#include "encoding/io/hub.hpp"

#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <atomic>
#include <map>
#include <thread>

#include "encoding/models/recognition/hub_config.hpp"
#include "io/weights_support.hpp"

namespace encoding::testing {
namespace {

/// A server on the loopback address that gives a fixed answer for each path, and 404 otherwise.
class MockHub {
 public:
  explicit MockHub(std::map<std::string, std::string> answers)
      : answers_(std::move(answers)), socket_(::socket(AF_INET, SOCK_STREAM, 0)) {
    ::setenv("no_proxy", "127.0.0.1", 1);
    sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t length = sizeof address;
    auto* generic = reinterpret_cast<sockaddr*>(&address);
    REQUIRE((::bind(socket_, generic, length) == 0 && ::listen(socket_, 4) == 0 &&
             ::getsockname(socket_, generic, &length) == 0));
    options = {.endpoint = detail::text("http://127.0.0.1:", ntohs(address.sin_port), '/'),
               .cache = cache.path(),
               .token = "",
               .offline = false};
    server_ = std::thread([this] { serve(); });
  }
  ~MockHub() {
    ::shutdown(socket_, SHUT_RDWR);
    server_.join();
    ::close(socket_);
  }

  static std::string answer(int status, const std::string& body, const std::string& headers = "") {
    return detail::text("HTTP/1.1 ", status,
                        " X\r\nConnection: close\r\nContent-Length: ", body.size(), "\r\n", headers,
                        "\r\n", body);
  }

  Scratch cache;
  HubOptions options;
  std::atomic<int> requests = 0;
  std::atomic<bool> saw_token = false;

 private:
  void serve() {
    for (int client = 0; (client = ::accept(socket_, nullptr, nullptr)) >= 0; ::close(client)) {
      std::string request;
      for (char letter = 0; !request.ends_with("\r\n\r\n") && ::read(client, &letter, 1) == 1;) {
        request += letter;
      }
      ++requests;
      saw_token = request.find("Authorization: Bearer mock\r\n") != std::string::npos;
      const auto found = answers_.find(request.substr(4, request.find(' ', 4) - 4));
      const std::string reply = found == answers_.end() ? answer(404, "Not found") : found->second;
      ::send(client, reply.data(), reply.size(), MSG_NOSIGNAL);
    }
  }

  std::map<std::string, std::string> answers_;
  int socket_;
  std::thread server_;
};

std::string hub_weights() {
  return safetensors_of(R"({"w":{"dtype":"U8","shape":[90000],"data_offsets":[0,90000]}})",
                        std::string(90'000, 'w'));
}

TEST_CASE("hub: a model is downloaded once, into the layout of Hugging Face's cache") {
  const std::string commit(40, 'a');
  MockHub hub(
      {{"/timm/net.a1/resolve/main/model.safetensors",
        MockHub::answer(302, "moved", "Location: /blob\r\nX-Repo-Commit: " + commit + "\r\n")},
       {"/blob", MockHub::answer(200, hub_weights())}});
  std::pair<Index, Index> last;
  hub.options.progress = [&](Index done, Index total) { last = {done, total}; };

  const auto path = fetch_weights("timm/net.a1", hub.options);
  CHECK(path == hub.cache / "models--timm--net.a1/snapshots" / commit / "model.safetensors");
  CHECK((content_of(path) == hub_weights()));
  CHECK(content_of(hub.cache / "models--timm--net.a1/refs/main") == commit);
  CHECK(last.first == std::ssize(hub_weights()));
  CHECK(last.second == last.first);
  CHECK_FALSE(hub.saw_token.load());

  CHECK(fetch_weights("hf-hub:timm/net.a1", hub.options) == path);
  hub.options.offline = true;
  CHECK(fetch_weights("timm/net.a1", hub.options) == path);
  check_says(refusal_by([&] { fetch_weights("timm/other", hub.options); }), "HF_HUB_OFFLINE");
  CHECK(hub.requests.load() == 3);  // The config that it lacks is asked for once.
}

TEST_CASE("hub: a model's config comes with it, also where only its weights were cached") {
  const std::string commit(40, 'a');
  const std::string timm = R"({"architecture": "resnet18", "mean": [0.5], "std": [0.25]})";
  const auto file = [&](const std::string& body, char letter = 'a') {
    return MockHub::answer(200, body, "X-Repo-Commit: " + std::string(40, letter) + "\r\n");
  };
  MockHub hub({{"/a/timm/resolve/main/model.safetensors", file(hub_weights())},
               {"/a/timm/resolve/main/config.json", file(timm)},
               {"/a/hf/resolve/main/model.safetensors", file(hub_weights())},
               {"/a/hf/resolve/main/config.json", file(R"({"model_type": "resnet"})")},
               {"/a/hf/resolve/main/preprocessor_config.json", file(R"({"image_std": [0.125]})")},
               {"/a/old/resolve/main/config.json", file(R"({"architecture": "vit"})", 'b')},
               {"/a/old/resolve/" + commit + "/config.json", file(timm)},
               {"/a/down/resolve/main/model.safetensors", file(hub_weights())},
               {"/a/down/resolve/main/config.json", MockHub::answer(503, "Later")}});
  const auto deviation = [&](const char* name) {
    const std::optional<HubConfig> config = read_hub_config(fetch_weights(name, hub.options));
    return config ? config->deviation.at(0) : 0;
  };
  const auto cache_weights = [&](const std::string& name) {
    write_file(hub.cache / ("models--a--" + name) / "refs/main", commit);
    write_file(hub.cache / ("models--a--" + name) / "snapshots" / commit / "model.safetensors",
               hub_weights());
  };
  CHECK(deviation("a/timm") == 0.25F);
  CHECK(deviation("a/hf") == 0.125F);
  cache_weights("old");
  CHECK(deviation("a/old") == 0.25F);

  const int requests = hub.requests;
  for (const bool offline : {true, false}) {
    hub.options.offline = offline;
    CHECK(deviation("a/timm") + deviation("a/hf") + deviation("a/old") == 0.625F);
  }
  CHECK(hub.requests.load() == requests);

  // A config that may exist is not passed over, unless the weights are here already.
  CHECK_THROWS_AS(deviation("a/down"), Error);
  CHECK_FALSE(std::filesystem::exists(hub.cache / "models--a--down"));
  cache_weights("down");
  CHECK(deviation("a/down") == 0);
}

TEST_CASE("hub: no message holds a password, a token or a signed query") {
  const auto at = [](const std::string& name) {
    return "/a/" + name + "/resolve/main/model.safetensors";
  };
  MockHub hub({{at("half"), MockHub::answer(200, hub_weights()).substr(0, 80'000)},
               {at("page"), MockHub::answer(200, "<html>Log in</html>")},
               {at("busy"), MockHub::answer(503, "Later")},
               {at("gated"), MockHub::answer(401, "No")},
               {at("signed"), MockHub::answer(302, "", "Location: /blob?key=hidden\r\n")},
               {"/blob?key=hidden", MockHub::answer(500, "hidden")}});
  hub.options.endpoint.insert(std::string_view("http://").size(), "me:hidden@");
  hub.options.token = "hidden";
  for (const char* name : {"a/half", "a/page", "a/busy", "a/gated", "a/signed", "a/typo",
                           "https://me:hidden@127.0.0.1/a.pth?key=hidden"}) {
    std::string message;
    try {
      fetch_weights(name, hub.options);
    } catch (const Error& error) {
      message = error.what();
    }
    check_says(message, "://127.0.0.1");
    CHECK_MESSAGE(message.find("hidden") == std::string::npos, message);
  }
  CHECK(detail::without_secrets("https://me:p@ss/w@host:1/a") == "https://host:1/a");
  CHECK(detail::without_secrets("me:a://b@host/a#key") == "host/a");
  CHECK(detail::without_secrets("https://host/a?key=b@c") == "https://...");
}

TEST_CASE("hub: older models have a PyTorch file, and a token is sent") {
  MockHub hub({{"/a/b/resolve/main/pytorch_model.bin",
                MockHub::answer(200, hub_weights(), "X-Repo-Commit: ../../elsewhere\r\n")}});
  hub.options.token = "mock";
  CHECK(fetch_weights("a/b", hub.options) ==
        hub.cache / "models--a--b/snapshots" / std::string(40, '0') / "pytorch_model.bin");
  CHECK(hub.saw_token.load());
}

TEST_CASE("hub: a failed download is explained, and nothing of it is kept") {
  const auto at = [](const std::string& name) {
    return "/a/" + name + "/resolve/main/model.safetensors";
  };
  MockHub hub({{at("half"), MockHub::answer(200, hub_weights()).substr(0, 80'000)},
               {at("page"), MockHub::answer(200, "<html>Log in</html>")},
               {at("busy"), MockHub::answer(503, "Later")},
               {at("gated"), MockHub::answer(401, "No")}});
  const auto failure = [&](const char* name) {
    try {
      return "refused: " + refusal_by([&] { fetch_weights(name, hub.options); });
    } catch (const Error& error) {
      return std::string(error.what());
    }
  };
  CHECK(failure("a/half").starts_with("cannot download http://127.0.0.1:"));
  check_says(failure("a/page"), "is a web page");
  check_says(failure("a/busy"), "HTTP 503");
  check_says(failure("a/gated"), "set HF_TOKEN");
  CHECK(failure("a/typo").starts_with("refused: a/typo is not a file"));
  for (const auto& entry : std::filesystem::recursive_directory_iterator(hub.cache.path())) {
    CHECK(entry.is_directory());
  }
}

TEST_CASE("hub: what looks like a file is never looked up") {
  const MockHub hub({});
  for (const char* name : {"a.pth", "run/best.safetensors", "run/a.PTH", "/a/b", "a/b/c", "../b",
                           "./b", "a/b c", ""}) {
    CHECK(fetch_weights(name, hub.options) == name);
  }
  CHECK_THROWS_AS(fetch_weights("hf-hub:../b", hub.options), InputError);
  CHECK(hub.requests.load() == 0);
}

}  // namespace
}  // namespace encoding::testing
