#include "encoding/io/hub.hpp"

#include <chrono>
#include <map>
#include <optional>

#include "encoding/models/recognition/hub_config.hpp"
#include "io/mock_hub.hpp"

namespace encoding::testing {
namespace {

std::string hub_weights(const std::string& name = "w") {
  std::string values(90'000, 0);
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = static_cast<char>(i % 251);
  return safetensors_of(
      "{\"" + name + R"(":{"dtype":"U8","shape":[90000],"data_offsets":[0,90000]}})", values);
}

/// A file of the commit whose name repeats one letter. Its hash repeats another.
std::string hub_file(const std::string& body, char commit = 'a', char hash = 0) {
  return MockHub::answer(
      200, body,
      detail::text("X-Repo-Commit: ", std::string(40, commit), "\r\n",
                   hash == 0 ? "" : "ETag: \"" + std::string(64, hash) + "\"\r\n"));
}

constexpr const char* main_weights = "/a/b/resolve/main/model.safetensors";
const std::string get_weights = detail::text("GET ", main_weights);

/// The name of the first tensor that a model has.
std::string fetched_tensor(const MockHub& hub, const std::string& name = "a/b") {
  return read_weights(fetch_weights(name, hub.options)).state.at(0).name;
}

std::string hub_failure(const MockHub& hub, const std::string& name = "a/b") {
  try {
    fetch_weights(name, hub.options);
  } catch (const Error& error) {
    return error.what();
  }
  return "accepted";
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
  CHECK(hub.requests("Authorization") == 0);

  CHECK(fetch_weights("hf-hub:timm/net.a1", hub.options) == path);
  hub.options.offline = true;
  CHECK(fetch_weights("timm/net.a1", hub.options) == path);
  check_says(refusal_by([&] { fetch_weights("timm/other", hub.options); }), "HF_HUB_OFFLINE");
  CHECK(hub.requests("GET /blob") == 1);
  CHECK(hub.requests("config.json") == 1);  // The config that it lacks is asked for once.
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
               {"/a/old/resolve/main/model.safetensors", file(hub_weights())},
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

  const int requests = hub.requests("GET");
  for (const bool offline : {true, false}) {
    hub.options.offline = offline;
    CHECK(deviation("a/timm") + deviation("a/hf") + deviation("a/old") == 0.625F);
  }
  CHECK(hub.requests("GET") == requests);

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
                           "a/half@v1", "https://me:hidden@127.0.0.1/a.pth?key=hidden"}) {
    std::string message;
    try {
      fetch_weights(name, hub.options);
    } catch (const Error& error) {
      message = error.what();
    }
    check_says(message, "://127.0.0.1");
    CHECK_MESSAGE(message.find("hidden") == std::string::npos, message);
  }
  check_says(hub.notices, "retry 5 of 5");
  CHECK(hub.notices.find("hidden") == std::string::npos);
  hub.options.token = "hidden\r\nX: y";
  CHECK(hub_failure(hub).find("hidden") == std::string::npos);
  CHECK(hub.requests("X: y") == 0);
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
  CHECK(hub.requests("Authorization: Bearer mock\r\n") == hub.requests());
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

TEST_CASE("hub: the token and the offline mode are those of Hugging Face's client") {
  constexpr std::array variables{"HF_HOME",
                                 "HF_TOKEN",
                                 "HUGGING_FACE_HUB_TOKEN",
                                 "HF_TOKEN_PATH",
                                 "HF_HUB_DISABLE_IMPLICIT_TOKEN",
                                 "HF_HUB_OFFLINE",
                                 "TRANSFORMERS_OFFLINE"};
  std::map<std::string, std::string> before;
  for (const char* name : variables) {
    before[name] = detail::environment({name});
    ::unsetenv(name);
  }
  const auto with = [](const char* name, const std::string& value) {
    ::setenv(name, value.c_str(), 1);
    return HubOptions();
  };
  const Scratch home;
  CHECK(with("HF_HOME", home.path()).token.empty());
  write_file(home / "token", "\xEF\xBB\xBF stored\r\n");
  write_file(home / "other", "moved");
  CHECK(HubOptions().token == "stored");
  CHECK(with("HF_TOKEN_PATH", home / "other").token == "moved");
  CHECK(with("HUGGING_FACE_HUB_TOKEN", "older").token == "older");
  CHECK(with("HF_TOKEN", "given\n").token == "given");
  CHECK(with("HF_HUB_DISABLE_IMPLICIT_TOKEN", "True").token.empty());
  CHECK_FALSE(HubOptions().offline);
  CHECK(with("TRANSFORMERS_OFFLINE", "1").offline);
  CHECK_FALSE(with("HF_HUB_OFFLINE", "0").offline);
  for (const auto& [name, value] : before) {
    static_cast<void>(value.empty() ? ::unsetenv(name.c_str())
                                    : ::setenv(name.c_str(), value.c_str(), 1));
  }
}

TEST_CASE("hub: a token follows no redirect to another host or port, and is not stored") {
  for (const char* host : {"127.0.0.1", "127.0.0.2"}) {
    MockHub hub({{main_weights, MockHub::answer(307, "", "Location: /renamed\r\n")},
                 {"/back", hub_file(hub_weights())}});
    const auto redirect = [](const MockHub& to, const char* path) {
      return MockHub::answer(302, "", "Location: " + to.options.endpoint + path + "\r\n");
    };
    MockHub storage({{"/file", redirect(hub, "back")}}, host);
    hub.set("/renamed", redirect(storage, "file"));
    hub.options.token = "hidden";
    hub.options.endpoint.insert(std::string_view("http://").size(), "me:word@");
    CHECK(fetched_tensor(hub) == "w");
    CHECK(storage.requests() == 2);
    CHECK(storage.requests("Authorization") == 0);
    CHECK(hub.requests("/back") == 2);
    CHECK(hub.requests("Bearer hidden") == hub.requests() - 2);
    for (const auto& entry : std::filesystem::recursive_directory_iterator(hub.cache.path())) {
      const std::string content = entry.is_directory() ? "" : content_of(entry.path());
      CHECK((entry.path().string() + content).find("hidden") == std::string::npos);
    }
  }
  const Scratch folder;
  const MockHub hub(
      {{main_weights,
        MockHub::answer(302, "",
                        "Location: file://" + file_of(folder, hub_weights()).string() + "\r\n")}});
  check_says(hub_failure(hub), "redirects to no HTTP address");
}

TEST_CASE("hub: a new commit is followed, and only changed weights are fetched again") {
  MockHub hub({{main_weights, hub_file(hub_weights("old"), 'a', '1')}});
  CHECK(fetched_tensor(hub) == "old");
  hub.set(main_weights, hub_file(hub_weights("old"), 'b', '1'));
  CHECK(fetch_weights("a/b", hub.options).parent_path().filename() == std::string(40, 'b'));
  CHECK(hub.requests(get_weights) == 1);
  hub.set(main_weights, hub_file(hub_weights("new"), 'c', '2'));
  CHECK(fetched_tensor(hub) == "new");
  CHECK(is_regular_file(hub.cache / "models--a--b/blobs" / std::string(64, '2')));
  CHECK(hub.notices.empty());

  // The cache serves at once if the hub fails, and a commit that it has needs no request.
  for (const std::string& reply :
       {MockHub::answer(503, ""), MockHub::answer(401, ""), std::string()}) {
    hub.set(main_weights, reply);
    const Index requests = hub.requests();
    CHECK(fetched_tensor(hub) == "new");
    CHECK(fetched_tensor(hub, "a/b@" + std::string(40, 'a')) == "old");
    CHECK(hub.requests() == requests + 1);
  }
  check_says(hub.notices, "the cached a/b is used");
}

TEST_CASE("hub: a revision is a branch, a tag or a commit, and each is cached apart") {
  const auto at = [](const std::string& revision) {
    return "/a/b/resolve/" + revision + "/model.safetensors";
  };
  const std::string commit(40, 'd');
  MockHub hub({{at("main"), hub_file(hub_weights("main"), 'a')},
               {at("v1.0"), hub_file(hub_weights("tag"), 'b')},
               {at("refs%2Fpr%2F1"), hub_file(hub_weights("pull"), 'c')},
               {at(commit), hub_file(hub_weights("commit"), 'd')},
               {at("mirrored"), MockHub::answer(200, hub_weights("mirrored"))},
               {at("typo"), MockHub::answer(404, "", "X-Error-Code: RevisionNotFound\r\n")}});
  check_says(hub_failure(hub, "a/b@typo"), "has no revision 'typo'");
  for (const bool offline : {false, true}) {
    hub.options.offline = offline;
    CHECK(fetched_tensor(hub) == "main");
    CHECK(fetched_tensor(hub, "a/b@v1.0") == "tag");
    CHECK(fetched_tensor(hub, "hf-hub:a/b@refs/pr/1") == "pull");
    CHECK(fetched_tensor(hub, "a/b@" + commit) == "commit");
    CHECK(fetched_tensor(hub, "a/b@mirrored") == "mirrored");
  }
  CHECK(content_of(hub.cache / "models--a--b/refs/refs/pr/1") == std::string(40, 'c'));
  check_says(hub_failure(hub, "a/b@v2"), "a/b@v2 is not in");
}

TEST_CASE("hub: shards are all of one commit, and those that have arrived are kept") {
  const std::string main = "/a/b/resolve/main/";
  const std::string index = main + "model.safetensors.index.json";
  MockHub hub({{index, hub_file(R"({"weight_map": {"x": "../1.safetensors"}})", 'a', '0')},
               {main + "1.safetensors", hub_file(hub_weights("x"), 'a', '1')},
               {main + "2.safetensors", hub_file(hub_weights("later"), 'b', '3')}});
  check_says(hub_failure(hub), "names the shard '../1.safetensors'");
  hub.set(index,
          hub_file(R"({"weight_map": {"x": "1.safetensors", "y": "2.safetensors"}})", 'a', '0'));
  check_says(hub_failure(hub), "2.safetensors: the server sent no file (HTTP 404)");
  hub.set("/a/b/resolve/" + std::string(40, 'a') + "/2.safetensors",
          hub_file(hub_weights("y"), 'a', '2'));
  for (const bool offline : {false, true}) {
    hub.options.offline = offline;
    const StateDict state = read_weights(fetch_weights("a/b", hub.options)).state;
    REQUIRE(state.size() == 2);
    CHECK(state[0].name + state[1].name == "xy");
  }
  CHECK(hub.requests("GET " + main + "1.safetensors") == 1);
}

TEST_CASE("hub: a download goes on where it was cut, however often") {
  const std::string whole = hub_weights();
  const auto part = [&](std::size_t from, std::size_t sent) {
    const std::string reply =
        MockHub::answer(from == 0 ? 200 : 206, whole.substr(from),
                        detail::text("Content-Range: bytes ", from, '-', whole.size() - 1, '/',
                                     whole.size(), "\r\n"));
    return reply.substr(0, reply.find("\r\n\r\n") + 4 + sent);
  };
  const auto check_whole = [&](std::deque<std::string> replies, const char* range) {
    MockHub hub({{main_weights, hub_file(whole)}});
    const Index scripted = std::ssize(replies);
    hub.first(get_weights, std::move(replies));
    CHECK((content_of(fetch_weights("a/b", hub.options)) == whole));
    CHECK(hub.requests(get_weights) == scripted);
    CHECK(hub.requests(detail::text("Range: bytes=", range, "\r\n")) == 1);
  };
  std::deque<std::string> pieces;
  for (std::size_t from = 0; from < whole.size(); from += 10'000)
    pieces.push_back(part(from, 10'000));
  check_whole(pieces, "80000-");
  // One server passes over the range, one sends another, and one ends the body by hanging up.
  check_whole({part(0, 500), part(0, whole.size())}, "500-");
  check_whole({part(0, 500), part(400, whole.size()), part(0, whole.size())}, "500-");
  check_whole({"HTTP/1.1 200 X\r\n\r\n" + whole.substr(0, 700), part(700, whole.size())}, "700-");
}

TEST_CASE("hub: a busy server is tried five more times, after the wait that it asks for") {
  MockHub hub({{main_weights, MockHub::answer(502, "")}});
  check_says(hub_failure(hub), "HTTP 502");
  CHECK(hub.requests() == 6);
  hub.set(main_weights, MockHub::answer(429, "", "RateLimit: \"api\";r=0;t=3600\r\n"));
  check_says(hub_failure(hub), "asks to wait 3600 seconds");

  hub.set(main_weights, hub_file(hub_weights()));
  hub.first(detail::text("HEAD ", main_weights), {MockHub::answer(504, ""), ""});
  hub.first(get_weights,
            {MockHub::answer(408, ""), MockHub::answer(429, "", "Retry-After: 1\r\n")});
  const auto start = std::chrono::steady_clock::now();
  CHECK(fetched_tensor(hub) == "w");
  CHECK(std::chrono::steady_clock::now() - start >= std::chrono::seconds(1));
}

TEST_CASE("hub: a model that exists is not blamed on its spelling") {
  MockHub hub({{main_weights, MockHub::answer(403, "", "X-Error-Code: GatedRepo\r\n")}});
  check_says(hub_failure(hub), "a/b is gated");
  for (const std::string_view file : detail::hub_weights_names) {
    hub.set(detail::text("/a/b/resolve/main/", file),
            MockHub::answer(404, "", "X-Error-Code: EntryNotFound\r\n"));
  }
  check_says(hub_failure(hub), "but has no model.safetensors");
}

TEST_CASE("hub: what looks like a file is never looked up") {
  const MockHub hub({});
  for (const char* name :
       {"a.pth", "run/best.safetensors", "run/a.PTH", "/a/b", "a/b/c", "../b", "./b", "a/b c", "",
        "a/b@", "a/b@../c", "run/a@2.pth", "run/model.safetensors.index.json"}) {
    CHECK(fetch_weights(name, hub.options) == name);
  }
  CHECK_THROWS_AS(fetch_weights("hf-hub:../b", hub.options), InputError);
  CHECK(hub.requests() == 0);
}

}  // namespace
}  // namespace encoding::testing
