#pragma once

#include <filesystem>
#include <fstream>
#include <string>

#include "encoding/comm/cgroup.hpp"
#include "support/scratch.hpp"

namespace encoding::testing {

/// A folder with the files that Linux shows under /proc and /sys.
class MadeUpHost {
 public:
  void write(const std::string& name, const std::string& content) const {
    std::filesystem::create_directories((root_ / name).parent_path());
    std::ofstream(root_ / name) << content;
  }

  void mount_version_2(const std::string& group) const {
    write("proc/self/cgroup", "0::" + group + "\n");
    write("proc/self/mountinfo",
          "22 1 8:1 / / rw - ext4 /dev/sda1 rw\n"
          "30 22 0:26 / /sys/fs/cgroup rw,nosuid shared:4 - cgroup2 cgroup2 rw,nsdelegate\n");
  }

  /// `top` is the group that the mounts show at their top.
  void mount_version_1(const std::string& top, const std::string& group) const {
    write("proc/self/cgroup", "5:cpuset:/elsewhere\n4:memory:" + group +
                                  "\n3:cpu,cpuacct:" + group + "\n0::/elsewhere\n");
    std::string mounts;
    for (const std::string names : {"cpuset", "cpu,cpuacct", "memory"}) {
      mounts += "31 30 0:27 " + top + " /sys/fs/cgroup/" + names + " ro - cgroup cgroup rw," +
                names + "\n";
    }
    write("proc/self/mountinfo", mounts);
  }

  [[nodiscard]] detail::ControlGroups groups() const {
    return detail::ControlGroups(root_.path().string());
  }

 private:
  Scratch root_;
};

}  // namespace encoding::testing
