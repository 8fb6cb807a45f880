#pragma once

// HTTP for one user's browser, on this machine alone.

#include <httplib.h>
#include <sys/socket.h>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <functional>
#include <future>
#include <mutex>
#include <string>
#include <string_view>
#include <utility>

#include "encoding/core/standard_error.hpp"
#include "encoding/interactive/address_secret.hpp"
#include "encoding/io/image.hpp"

namespace encoding::detail::program::interact {

/// It listens on loopback, with all routes under a secret path that other users of the machine do
/// not know. It refuses requests that lack the secret, name another host or come from another
/// origin. Handlers run one at a time on the thread that calls `serve`, which owns the network.
/// An InputError of theirs is a 400 with its message.
class LocalServer {
 public:
  /// With port 0, it takes a free one.
  LocalServer(int port, std::string secret);

  /// It holds the secret, so no response or error message may show it.
  [[nodiscard]] std::string url() const;

  void get(const std::string& pattern, httplib::Server::Handler handler);
  /// For a quick handler that is safe on any thread, and so waits for no other.
  void get_at_once(const std::string& pattern, httplib::Server::Handler handler);
  void post(const std::string& pattern, httplib::Server::Handler handler);
  void serve(const std::function<bool()>& should_stop);

 private:
  [[nodiscard]] bool has_secret(const httplib::Request& request) const;
  httplib::Server::Handler queued(httplib::Server::Handler handler);
  void run_jobs(const std::function<bool()>& should_stop);

  httplib::Server server_;
  int port_;
  std::string secret_;
  std::mutex mutex_;
  std::condition_variable has_job_;
  std::deque<std::packaged_task<void()>> jobs_;
  bool closed_ = false;
};

inline constexpr const char* loopback = "127.0.0.1";

/// Any port will do, so that an SSH tunnel works. A name that merely resolves to loopback will not.
inline bool is_own_page(const httplib::Request& request) {
  const std::string host = request.get_header_value("Host");
  const std::string_view name = std::string_view(host).substr(0, host.find(':'));
  const std::string site = request.get_header_value("Sec-Fetch-Site");
  return (name == loopback || name == "localhost") &&
         (!request.has_header("Origin") ||
          request.get_header_value("Origin") == "http://" + host) &&
         (site.empty() || site == "same-origin" || site == "none");
}

inline void fail(httplib::Response& response, int status, const std::string& message) {
  response.status = status;
  response.set_content(message, "text/plain; charset=utf-8");
}

inline LocalServer::LocalServer(int port, std::string secret)
    : port_(port), secret_(std::move(secret)) {
  // The default, SO_REUSEPORT, would let two servers share a port and split the requests.
  server_.set_socket_options([](int socket) {
    const int yes = 1;
    ::setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
  });
  // A refused request's body stays unread, and must never be taken for the next request.
  server_.set_keep_alive_max_count(1);
  server_.set_keep_alive_timeout(2);
  server_.set_payload_max_length(encoding::max_pixels);
  server_.set_default_headers(
      {{"Content-Security-Policy", "default-src 'self'; frame-ancestors 'none'"},
       {"Cross-Origin-Resource-Policy", "same-origin"},
       {"Referrer-Policy", "no-referrer"},
       {"X-Content-Type-Options", "nosniff"},
       {"Cache-Control", "no-store"}});
  server_.set_pre_routing_handler(
      [this](const httplib::Request& request, httplib::Response& response) {
        if (is_own_page(request) && has_secret(request))
          return httplib::Server::HandlerResponse::Unhandled;
        fail(response, 403,
             "This server answers only its own page. Paste the whole address that "
             "encoding-interact printed, with its last slash, into the address bar.");
        return httplib::Server::HandlerResponse::Handled;
      });
  if (port == 0) port_ = server_.bind_to_any_port(loopback);
  require(port == 0 ? port_ > 0 : server_.bind_to_port(loopback, port), "cannot listen on ",
          loopback, ':', port, ", which may be in use; give another --port, or 0 for a free one");
}

inline std::string LocalServer::url() const {
  return text("http://", loopback, ':', port_, '/', secret_, '/');
}

inline bool LocalServer::has_secret(const httplib::Request& request) const {
  const std::string start = '/' + secret_ + '/';
  return is_same_secret(request.path.substr(0, start.size()), start);
}

inline void LocalServer::get(const std::string& pattern, httplib::Server::Handler handler) {
  server_.Get('/' + secret_ + pattern, queued(std::move(handler)));
}
inline void LocalServer::get_at_once(const std::string& pattern, httplib::Server::Handler handler) {
  server_.Get('/' + secret_ + pattern, std::move(handler));
}
inline void LocalServer::post(const std::string& pattern, httplib::Server::Handler handler) {
  server_.Post('/' + secret_ + pattern, queued(std::move(handler)));
}

inline httplib::Server::Handler LocalServer::queued(httplib::Server::Handler handler) {
  return [this, handler = std::move(handler)](const httplib::Request& request,
                                              httplib::Response& response) {
    std::future<void> done;
    {
      const std::lock_guard lock(mutex_);
      if (closed_) return fail(response, 503, "The server is stopping.");
      done = jobs_.emplace_back([&] { handler(request, response); }).get_future();
    }
    has_job_.notify_one();
    try {
      done.get();
    } catch (const encoding::InputError& error) {
      fail(response, 400, with_spelled_options(error.what()));
    } catch (const std::exception& error) {
      fail(response, 500, with_spelled_options(error.what()));
    }
  };
}

inline void LocalServer::serve(const std::function<bool()>& should_stop) {
  using std::chrono::milliseconds;
  std::future<bool> listening =
      std::async(std::launch::async, [this] { return server_.listen_after_bind(); });
  const auto has_ended = [&](int wait) {
    return listening.wait_for(milliseconds(wait)) == std::future_status::ready;
  };
  while (!server_.is_running() && !has_ended(1)) {
  }
  run_jobs([&] { return should_stop() || has_ended(0); });
  server_.stop();
  if (!listening.get()) throw encoding::Error(text("the server on port ", port_, " has failed"));
}

/// Jobs that were taken in are finished, so a stop loses no save.
inline void LocalServer::run_jobs(const std::function<bool()>& should_stop) {
  std::unique_lock lock(mutex_);
  while (!closed_ || !jobs_.empty()) {
    closed_ = closed_ || should_stop();
    if (!has_job_.wait_for(lock, std::chrono::milliseconds(100), [this] { return !jobs_.empty(); }))
      continue;
    std::packaged_task<void()> job = std::move(jobs_.front());
    jobs_.pop_front();
    lock.unlock();
    job();
    lock.lock();
  }
}

}  // namespace encoding::detail::program::interact
