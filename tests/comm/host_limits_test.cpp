#include "encoding/comm/host_limits.hpp"

#include <doctest/doctest.h>
#include <sched.h>

#include <cstddef>
#include <thread>

#include "comm/made_up_host.hpp"

namespace encoding::testing {
namespace {

constexpr HostLimits large_machine{.cores = 64, .memory = std::size_t{256} << 30U};

HostLimits limits_on(const MadeUpHost& host) {
  return detail::limited_by(host.groups(), large_machine);
}

TEST_CASE("a host without control groups or without limits gives the whole machine") {
  const MadeUpHost host;
  SUBCASE("no files") {}
  SUBCASE("version 2") {
    host.mount_version_2("/user.slice");
    host.write("sys/fs/cgroup/user.slice/cpu.max", "max 100000\n");
    host.write("sys/fs/cgroup/user.slice/memory.max", "max\n");
  }
  SUBCASE("version 1") {
    host.mount_version_1("/", "/");
    host.write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "-1\n");
    host.write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000\n");
    host.write("sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712\n");
  }
  CHECK(limits_on(host).cores == 64);
  CHECK(limits_on(host).memory == large_machine.memory);
  CHECK_FALSE(host.groups().free_memory());
}

TEST_CASE("the tightest of nested groups holds, in version 2") {
  const MadeUpHost host;
  host.mount_version_2("/jobs/job:7/step 0");
  host.write("sys/fs/cgroup/jobs/cpu.max", "350000 100000\n");
  host.write("sys/fs/cgroup/jobs/memory.max", "9000\n");
  host.write("sys/fs/cgroup/jobs/memory.stat", "anon 7500\nfile 900\nshmem 500\nanon_thp 64\n");
  host.write("sys/fs/cgroup/jobs/job:7/cpu.max", "max 100000\n");
  host.write("sys/fs/cgroup/jobs/job:7/step 0/cpu.max", "400000 50000\n");
  host.write("sys/fs/cgroup/jobs/job:7/step 0/memory.max", "4000\n");
  host.write("sys/fs/cgroup/jobs/job:7/step 0/memory.stat", "anon 100\n");
  host.write("sys/fs/cgroup/jobs/other/memory.max", "1\n");
  CHECK(limits_on(host).cores == 4);
  CHECK(limits_on(host).memory == 4000);
  CHECK(host.groups().free_memory() == 1000);
}

TEST_CASE("a container sees its own group at the top of the mount") {
  const MadeUpHost host;
  SUBCASE("version 2") {
    host.mount_version_2("/");
    host.write("sys/fs/cgroup/cpu.max", "50000 100000\n");
    host.write("sys/fs/cgroup/memory.max", "5000\n");
    host.write("sys/fs/cgroup/memory.stat", "anon 1200\n");
  }
  SUBCASE("version 1, with a tighter group inside and a hidden one above") {
    host.mount_version_1("/docker/a\\040b", "/docker/a b/inner");
    host.write("sys/fs/cgroup/cpu,cpuacct/inner/cpu.cfs_quota_us", "50000\n");
    host.write("sys/fs/cgroup/cpu,cpuacct/inner/cpu.cfs_period_us", "100000\n");
    host.write("sys/fs/cgroup/memory/memory.limit_in_bytes", "8000\n");
    host.write("sys/fs/cgroup/memory/memory.stat",
               "rss 1\nshmem 2\nhierarchical_memory_limit 5000\ntotal_rss 1000\ntotal_shmem 200\n");
  }
  CHECK(limits_on(host).cores == 1);
  CHECK(limits_on(host).memory == 5000);
  CHECK(host.groups().free_memory() == 3800);
}

TEST_CASE("a quota never adds cores to those that the affinity leaves") {
  const MadeUpHost host;
  host.mount_version_2("/");
  host.write("sys/fs/cgroup/cpu.max", "800000 100000\n");
  CHECK(detail::limited_by(host.groups(), {.cores = 2}).cores == 2);

  if (detail::openmp_binds_threads()) return;  // OpenMP's places then stand for the affinity.
  int cores = 0;
  std::thread([&] {
    cpu_set_t one{};
    CPU_SET(::sched_getcpu(), &one);
    ::sched_setaffinity(0, sizeof one, &one);
    cores = host_limits().cores;
  }).join();
  CHECK(cores == 1);
}

}  // namespace
}  // namespace encoding::testing
