#pragma once

// HTTP for one user's browser, on this machine alone.

#include <httplib.h>

#include <condition_variable>
#include <deque>
#include <functional>
#include <future>
#include <mutex>
#include <string>

namespace interact {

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

}  // namespace interact
