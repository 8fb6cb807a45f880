#pragma once

// HTTP requests, through libcurl.

#include <curl/curl.h>

#include <algorithm>
#include <array>
#include <exception>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "encoding/core/error.hpp"
#include "encoding/core/portable.hpp"
#include "encoding/core/words.hpp"
#include "encoding/io/environment.hpp"
#include "encoding/io/text/fields.hpp"
#include "encoding/io/weights/url_secrets.hpp"

namespace encoding::detail {

/// The server could not be reached, or did not send what it was asked for.
class DownloadError : public Error {
 public:
  DownloadError(const std::string& url, const std::string& cause)
      : Error(text("cannot download ", without_secrets(url), ": ", cause)) {}
};

/// A failure that may be over soon, such as a cut connection or a busy server.
class TransientError : public DownloadError {
 public:
  TransientError(const std::string& url, const std::string& why, std::optional<Index> seconds = {})
      : DownloadError(url, why + "; try again, or download it yourself and give its path"),
        cause(why),
        wait(seconds) {}

  std::string cause;
  std::optional<Index> wait;  ///< the seconds that the server asks for
};

struct HttpRequest {
  std::string url;
  std::string token{};  ///< goes only to the scheme, host and port of `url`
  long patience = 30;   ///< a transfer that stalls for so many seconds fails
  bool head = false;    ///< asks for no body
  Index from = 0;       ///< asks for the body from this byte on
};

struct HttpAnswer {
  long status = 0;
  std::map<std::string, std::string, std::less<>> fields{};  ///< by their names in lower case

  [[nodiscard]] std::string field(std::string_view name) const {
    const auto found = fields.find(name);
    return found == fields.end() ? "" : found->second;
  }
  [[nodiscard]] bool has_body() const { return status == 200 || status == 206; }
  [[nodiscard]] bool redirects() const { return status / 100 == 3 && fields.contains("location"); }

  /// Takes a line of the header. A proxy's own answer may come before the server's.
  void add_line(std::string_view line) {
    if (line.starts_with("HTTP/")) {
      const auto words = split(line, " ");
      *this = {words.size() > 1 ? parse_number<long>(words[1]).value_or(0) : 0};
    } else if (const std::size_t colon = line.find(':'); colon != std::string_view::npos) {
      fields[lower_case(line.substr(0, colon))] = trimmed(line.substr(colon + 1));
    }
  }

  /// The seconds that a busy server asks for: by Retry-After, or as the hub's `RateLimit` field
  /// does, such as "resolvers";r=0;t=55.
  [[nodiscard]] std::optional<Index> asked_wait() const {
    const std::string limit = field("ratelimit");
    const auto parts = split(limit, ";,");
    const auto spent = std::ranges::find(parts, "r=0");
    if (status == 429 && parts.end() - spent > 1 && spent[1].starts_with("t=")) {
      return parse_number(spent[1].substr(2));
    }
    return parse_number(field("retry-after"));
  }
};

/// Is given the pieces of a successful answer's body.
using BodyReceiver = std::function<void(const HttpAnswer&, std::string_view)>;

/// One request, to one server.
class HttpExchange {
 public:
  /// Messages name `shown`, the URL that the user knows.
  static HttpAnswer run(const HttpRequest& request, const std::string& shown,
                        const BodyReceiver& receive) {
    HttpExchange exchange(request, receive);
    const CURLcode code = curl_easy_perform(exchange.curl_.get());
    if (exchange.thrown_) std::rethrow_exception(exchange.thrown_);
    if (code == CURLE_OK || exchange.skipped_body_) return std::move(exchange.answer_);
    const std::string cause = exchange.cause_of(code, request.url);
    if (std::ranges::count(transient_codes, code) > 0) throw TransientError(shown, cause);
    throw DownloadError(shown, cause + "; download it yourself and give its path");
  }

  HttpExchange(const HttpExchange&) = delete;
  HttpExchange& operator=(const HttpExchange&) = delete;

 private:
  struct Close {
    void operator()(CURL* curl) const { curl_easy_cleanup(curl); }
  };

  static constexpr std::array transient_codes{
      CURLE_COULDNT_RESOLVE_HOST, CURLE_COULDNT_CONNECT, CURLE_OPERATION_TIMEDOUT,
      CURLE_SSL_CONNECT_ERROR,    CURLE_GOT_NOTHING,     CURLE_SEND_ERROR,
      CURLE_RECV_ERROR,           CURLE_PARTIAL_FILE,    CURLE_HTTP2,
      CURLE_HTTP2_STREAM};

  HttpExchange(const HttpRequest& request, const BodyReceiver& receive)
      : receive_(&receive), curl_(curl_easy_init()) {
    if (!curl_) throw Error("cannot start libcurl");
    set(CURLOPT_URL, request.url.c_str());
    set(CURLOPT_USERAGENT, "encoding");
    set(CURLOPT_NOBODY, request.head ? 1L : 0L);
    if (request.from > 0) set(CURLOPT_RANGE, text(request.from, '-').c_str());
    set(CURLOPT_NOSIGNAL, 1L);
    set(CURLOPT_CONNECTTIMEOUT, request.patience);
    set(CURLOPT_LOW_SPEED_LIMIT, 1L);
    set(CURLOPT_LOW_SPEED_TIME, request.patience);
    set(CURLOPT_ERRORBUFFER, cause_.data());
    if (!request.token.empty()) {
      set(CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
      set(CURLOPT_XOAUTH2_BEARER, request.token.c_str());
    }
    const std::string trusted =
        environment({"CURL_CA_BUNDLE", "SSL_CERT_FILE", "REQUESTS_CA_BUNDLE"});
    if (!trusted.empty()) set(CURLOPT_CAINFO, trusted.c_str());
    set(CURLOPT_HEADERFUNCTION, &HttpExchange::relay<&HttpExchange::take_header>);
    set(CURLOPT_HEADERDATA, this);
    set(CURLOPT_WRITEFUNCTION, &HttpExchange::relay<&HttpExchange::take_body>);
    set(CURLOPT_WRITEDATA, this);
  }

  bool take_header(std::string_view line) {
    answer_.add_line(line);
    return true;
  }
  bool take_body(std::string_view piece) {
    skipped_body_ = !answer_.has_body();
    if (!skipped_body_) (*receive_)(answer_, piece);
    return !skipped_body_;
  }

  // libcurl's detailed message may quote a URL, or take a piece of a password for a host's name.
  [[nodiscard]] std::string cause_of(CURLcode code, const std::string& url) const {
    std::string quotable = text(url, cause_.data());
    for (const char* proxy :
         {"http_proxy", "https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"}) {
      quotable += environment({proxy});
    }
    const bool may_hold_secret = quotable.find_first_of("@?") != std::string::npos;
    return cause_[0] == '\0' || may_hold_secret ? curl_easy_strerror(code) : cause_.data();
  }

  template <class Value>
  void set(CURLoption option, Value value) {
    curl_easy_setopt(curl_.get(), option, value);
  }

  // An exception must not pass through libcurl.
  template <bool (HttpExchange::*Take)(std::string_view)>
  static std::size_t relay(char* data, std::size_t /*one*/, std::size_t bytes, void* context) {
    auto& self = *static_cast<HttpExchange*>(context);
    try {
      return (self.*Take)({data, bytes}) ? bytes : 0;
    } catch (...) {
      self.thrown_ = std::current_exception();
      return 0;
    }
  }

  const BodyReceiver* receive_;
  HttpAnswer answer_;
  bool skipped_body_ = false;
  std::array<char, CURL_ERROR_SIZE> cause_{};
  std::exception_ptr thrown_;
  std::unique_ptr<CURL, Close> curl_;
};

/// An HTTP or HTTPS address, as libcurl reads it.
struct WebAddress {
  std::string url;
  std::string origin;  ///< the scheme, the host and the port

  /// `url`, or where a `location` in its answer leads. Nothing if that is no such address.
  static std::optional<WebAddress> of(const std::string& url, const std::string& location = "") {
    const std::unique_ptr<CURLU, void (*)(CURLU*)> parsed(curl_url(), curl_url_cleanup);
    const auto take = [&](const std::string& given, unsigned flags) {
      return curl_url_set(parsed.get(), CURLUPART_URL, given.c_str(), flags) == CURLUE_OK;
    };
    const auto part = [&](CURLUPart which, unsigned flags = 0) {
      char* letters = nullptr;
      curl_url_get(parsed.get(), which, &letters, flags);
      const std::unique_ptr<char, void (*)(void*)> owned(letters, curl_free);
      return std::string(owned ? owned.get() : "");
    };
    if (!take(url, CURLU_GUESS_SCHEME) || (!location.empty() && !take(location, 0))) return {};
    const std::string scheme = part(CURLUPART_SCHEME);
    if (scheme != "http" && scheme != "https") return {};
    return WebAddress{part(CURLUPART_URL), text(scheme, "://", lower_case(part(CURLUPART_HOST)),
                                                ':', part(CURLUPART_PORT, CURLU_DEFAULT_PORT))};
  }
};

/// Follows redirects, unless `stops_at(redirect, whether it leaves the first origin)`, and returns
/// the last answer. Throws TransientError for a status that says to try again.
inline HttpAnswer http_request(HttpRequest request, const BodyReceiver& receive,
                               const std::function<bool(const HttpAnswer&, bool)>& stops_at) {
  constexpr int most_redirects = 10;
  const std::string shown = request.url;
  const std::optional<WebAddress> first = WebAddress::of(shown);
  if (!first) throw DownloadError(shown, "that is no HTTP address; mend HF_ENDPOINT");
  request.url = first->url;
  for (int redirects = 0; redirects <= most_redirects; ++redirects) {
    HttpAnswer answer = HttpExchange::run(request, shown, receive);
    if (std::ranges::count(std::array{408, 429, 500, 502, 503, 504}, answer.status) > 0) {
      throw TransientError(shown, text("the server sent no file (HTTP ", answer.status, ')'),
                           answer.asked_wait());
    }
    if (!answer.redirects()) return answer;
    const std::optional<WebAddress> next = WebAddress::of(request.url, answer.field("location"));
    if (!next) throw DownloadError(shown, "the server redirects to no HTTP address");
    const bool leaves = next->origin != first->origin;
    if (stops_at(answer, leaves)) return answer;
    if (leaves) request.token.clear();
    request.url = next->url;
  }
  throw DownloadError(shown, text("the server redirects more than ", most_redirects, " times"));
}

}  // namespace encoding::detail
