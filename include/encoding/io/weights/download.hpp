#pragma once

#include <curl/curl.h>

#include <array>
#include <exception>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "encoding/core/error.hpp"
#include "encoding/core/portable.hpp"
#include "encoding/io/environment.hpp"
#include "encoding/io/weights/url_secrets.hpp"

namespace encoding::detail {

/// The server could not be reached, or did not send what it was asked for.
class DownloadError : public Error {
 public:
  using Error::Error;
};

/// One HTTP GET, following redirects.
class Download {
 public:
  /// The token goes to the first host only. A transfer that stalls for `patience` seconds fails.
  Download(const std::string& url, const std::string& token, long patience)
      : url_(url), curl_(curl_easy_init()) {
    if (!curl_) throw Error("cannot start libcurl");
    set(CURLOPT_URL, url.c_str());
    set(CURLOPT_USERAGENT, "encoding");
    set(CURLOPT_FOLLOWLOCATION, 1L);
    set(CURLOPT_MAXREDIRS, 10L);
    set(CURLOPT_FAILONERROR, 1L);
    set(CURLOPT_NOSIGNAL, 1L);
    set(CURLOPT_CONNECTTIMEOUT, patience);
    set(CURLOPT_LOW_SPEED_LIMIT, 1L);
    set(CURLOPT_LOW_SPEED_TIME, patience);
    set(CURLOPT_ERRORBUFFER, cause_.data());
    if (!token.empty()) {
      set(CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
      set(CURLOPT_XOAUTH2_BEARER, token.c_str());
    }
    const std::string trusted =
        environment({"CURL_CA_BUNDLE", "SSL_CERT_FILE", "REQUESTS_CA_BUNDLE"});
    if (!trusted.empty()) set(CURLOPT_CAINFO, trusted.c_str());
    set(CURLOPT_HEADERFUNCTION, &Download::relay<&Download::on_header_>);
    set(CURLOPT_HEADERDATA, this);
    set(CURLOPT_WRITEFUNCTION, &Download::relay<&Download::on_body_>);
    set(CURLOPT_WRITEDATA, this);
  }
  Download(const Download&) = delete;
  Download& operator=(const Download&) = delete;

  using Receiver = std::function<void(std::string_view)>;

  /// Passes on the header lines of every answer, and the pieces of the last one's body unless that
  /// is an error's. Returns the HTTP status; throws if the transfer fails.
  long run(Receiver on_header, Receiver on_body) {
    on_header_ = std::move(on_header);
    on_body_ = std::move(on_body);
    const CURLcode code = curl_easy_perform(curl_.get());
    if (thrown_) std::rethrow_exception(thrown_);
    if (code != CURLE_OK && code != CURLE_HTTP_RETURNED_ERROR) {
      throw DownloadError(text("cannot download ", without_secrets(url_), ": ", cause_of(code),
                               "; try again, or download it yourself and give its path"));
    }
    long status = 0;
    curl_easy_getinfo(curl_.get(), CURLINFO_RESPONSE_CODE, &status);
    return status;
  }

  /// The length of the body, or 0 if the server has not said it.
  [[nodiscard]] Index length() const {
    curl_off_t bytes = 0;
    curl_easy_getinfo(curl_.get(), CURLINFO_CONTENT_LENGTH_DOWNLOAD_T, &bytes);
    return max_of<Index>(bytes, 0);
  }

 private:
  struct Close {
    void operator()(CURL* curl) const { curl_easy_cleanup(curl); }
  };

  // libcurl's detailed message may quote a URL, or take a piece of a password for a host's name.
  [[nodiscard]] std::string cause_of(CURLcode code) const {
    std::string quotable = text(url_, cause_.data());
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
  template <Receiver Download::* To>
  static std::size_t relay(char* data, std::size_t /*one*/, std::size_t bytes, void* context) {
    auto& self = *static_cast<Download*>(context);
    try {
      (self.*To)({data, bytes});
      return bytes;
    } catch (...) {
      self.thrown_ = std::current_exception();
      return 0;
    }
  }

  std::string url_;
  std::array<char, CURL_ERROR_SIZE> cause_{};
  Receiver on_header_;
  Receiver on_body_;
  std::exception_ptr thrown_;
  std::unique_ptr<CURL, Close> curl_;
};

}  // namespace encoding::detail
