#include "encoding/io/hub.hpp"

#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <atomic>
#include <map>
#include <thread>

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
  CHECK(hub.requests.load() == 2);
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
