#include <doctest/doctest.h>

#include <array>
#include <cstdint>
#include <utility>
#include <vector>

#include "encoding/detection/sparse_conv3d.hpp"
#include "encoding/nn/initialize.hpp"
#include "encoding/nn/sequential.hpp"
#include "support/operation.hpp"
#include "support/refusals.hpp"

namespace encoding::testing {
namespace {

/// Calls `visit(site)` for every site of the batch, in rising order.
template <class Visit>
void for_voxels(Index frames, const Extent3d& grid, const Visit& visit) {
  for_elements({frames, grid.depth, grid.height, grid.width},
               [&](int frame, int z, int y, int x) { visit(VoxelIndex{frame, z, y, x}); });
}

std::vector<VoxelIndex> random_sites(Index frames, const Extent3d& grid, double share,
                                     Random& random) {
  std::vector<VoxelIndex> sites;
  for_voxels(frames, grid, [&](VoxelIndex site) {
    if (random.chance(share)) sites.push_back(site);
  });
  return sites;
}

/// The definition, on dense grids that are zero at the inactive sites.
struct DenseConv3d {
  Index frames;
  Extent3d grid;
  std::vector<VoxelIndex> inputs;
  Window3d window;

  /// Calls `visit(tap, place)` for the taps of an output that fall inside the grid.
  template <class Visit>
  void for_taps(VoxelIndex output, const Visit& visit) const {
    Index tap = 0;
    for_voxels(1, window.kernel, [&](VoxelIndex k) {
      const Index z = output.z * window.stride.depth - window.padding.depth + k.z;
      const Index y = output.y * window.stride.height - window.padding.height + k.y;
      const Index x = output.x * window.stride.width - window.padding.width + k.x;
      if (z >= 0 && z < grid.depth && y >= 0 && y < grid.height && x >= 0 && x < grid.width) {
        visit(tap, place(output.frame, z, y, x));
      }
      ++tap;
    });
  }
  [[nodiscard]] Index place(Index frame, Index z, Index y, Index x) const {
    return ((frame * grid.depth + z) * grid.height + y) * grid.width + x;
  }
  [[nodiscard]] Array spread(const Array& rows) const {
    Array dense{{.width = frames * grid.volume(), .channels = rows.shape.channels}};
    for_elements(rows.shape, [&](Index, Index, Index row, Index c) {
      const auto [frame, z, y, x] = inputs[row];
      dense(0, 0, place(frame, z, y, x), c) = rows(0, 0, row, c);
    });
    return dense;
  }

  [[nodiscard]] std::vector<VoxelIndex> reached() const {
    const Array active = spread(tabulate({.width = std::ssize(inputs)}, [](auto...) { return 1; }));
    std::vector<VoxelIndex> outputs;
    for_voxels(frames, window.output(grid), [&](VoxelIndex output) {
      double sum = 0;
      for_taps(output, [&](Index, Index at) { sum += active[at]; });
      if (sum > 0) outputs.push_back(output);
    });
    return outputs;
  }

  Array operator()(const Array& x, const Array& weights,
                   const std::vector<VoxelIndex>& outputs) const {
    const Index in = x.shape.channels;
    const Index out = weights.shape.channels;
    const Array dense = spread(x);
    Array y{{.width = std::ssize(outputs), .channels = out}};
    for (Index row = 0; row < std::ssize(outputs); ++row) {
      double* const sums = &y[row * out];
      for_taps(outputs[row], [&](Index tap, Index at) {
        for (Index i = 0; i < in; ++i) {
          const double value = dense[at * in + i];
          const double* const own = &weights.values[(tap * in + i) * out];
          for (Index j = 0; value != 0 && j < out; ++j) sums[j] += value * own[j];
        }
      });
    }
    return y;
  }
};

void check_sparse_convolution(const DenseConv3d& dense, bool submanifold, Index in, Index out) {
  const auto& [frames, grid, inputs, window] = dense;
  INFO(frames, " x ", grid, ", ", inputs.size(), " sites, kernel ", window.kernel, ", stride ",
       window.stride, ", padding ", window.padding, ", ", in, " to ", out);
  const std::vector<VoxelIndex> outputs = submanifold ? inputs : dense.reached();
  const auto operation = [&](TestTape& tape, const Variables& v) {
    TestContext& context = tape.context();
    const SparseSites sites = upload_sites(context, dense.frames, dense.grid, dense.inputs);
    const IndexPairs pairs = submanifold ? submanifold_pairs(context, sites, dense.window.kernel)
                                         : strided_pairs(context, sites, dense.window);
    REQUIRE(download_sites(context, pairs.outputs) == outputs);
    return sparse_conv3d(tape, v[0], v[1], pairs);
  };
  check_operation({{random_array({.width = std::ssize(inputs), .channels = in}, 1),
                    random_array({.width = window.kernel.volume() * in, .channels = out}, 2)},
                   operation,
                   [&](const Arrays& a) { return dense(a[0], a[1], outputs); }});
}

TEST_CASE("sparse convolutions equal dense ones on random grids and windows") {
  for (std::uint64_t seed = 0; seed < 12; ++seed) {
    Random random{RandomKey(seed)};
    const auto extent = [&](Index low, Index high) {
      return Extent3d{random.integer(low, high), random.integer(low, high),
                      random.integer(low, high)};
    };
    const bool submanifold = seed % 3 == 0;
    Window3d window{extent(1, 3), extent(1, 3), extent(0, 1)};
    if (submanifold) {
      const auto [z, y, x] = window.padding;
      window = {{2 * z + 1, 2 * y + 1, 2 * x + 3}, {1, 1, 1}, {z, y, x + 1}};
    }
    const Index frames = random.integer(1, 3);
    const Extent3d grid = extent(3, 5);
    const double share = std::array{0.15, 0.4, 0.7, 1.0}[seed % 4];
    const Index in = random.integer(1, 6);
    check_sparse_convolution({frames, grid, random_sites(frames, grid, share, random), window},
                             submanifold, in, random.integer(2, 19));
  }
}

TEST_CASE("sparse convolutions equal dense ones with SECOND's windows, wide rows and many sites") {
  Random random{RandomKey(1)};
  const Window3d same{.stride = {1, 1, 1}};
  const std::vector<VoxelIndex> few = random_sites(2, {5, 3, 4}, 0.2, random);
  check_sparse_convolution({2, {5, 3, 4}, few, same}, true, 16, 32);
  check_sparse_convolution({2, {5, 3, 4}, few, {.padding = {0, 1, 1}}}, false, 4, 16);
  check_sparse_convolution({2, {5, 3, 4}, few, {{3, 1, 1}, {2, 1, 1}, {0, 0, 0}}}, false, 67, 80);
  const std::vector<VoxelIndex> many = random_sites(2, {4, 12, 13}, 0.4, random);
  check_sparse_convolution({2, {4, 12, 13}, many, same}, true, 2, 3);
  check_sparse_convolution({2, {4, 12, 13}, many, {}}, false, 3, 2);
}

TEST_CASE("a sparse convolution joins its blocks of rows") {
  const Extent3d grid{1, 1, 16500};
  Random random{RandomKey(1)};
  const DenseConv3d dense{1, grid, random_sites(1, grid, 1, random), {{1, 1, 3}, {}, {0, 0, 1}}};
  const Array x = random_array({.width = grid.width}, 1);
  const Array weights = random_array({.width = 3}, 2);
  TestContext context;
  TestTape tape(context);
  const Variable weight = tape.watch(upload(context, weights));
  const Variable y = sparse_conv3d(
      tape, upload(context, x), weight,
      submanifold_pairs(context, upload_sites(context, 1, grid, dense.inputs), {1, 1, 3}));
  CHECK(largest_error(download(context, y.value()), dense(x, weights, dense.inputs)) < 1e-5);
  backpropagate(tape, {{y, upload(context, x)}});
  const Array wanted = tabulate(weights.shape, [&](Index, Index, Index tap, Index) {
    Array unit{weights.shape};
    unit[tap] = 1;
    return dot(dense(x, unit, dense.inputs), x);
  });
  CHECK(largest_error(download(context, tape.gradient_of(weight)), wanted) < 1e-5);
}

TEST_CASE("densify puts layer z of channel c into channel c * depth + z") {
  const Extent3d grid{2, 3, 4};
  Random random{RandomKey(3)};
  const DenseConv3d dense{2, grid, random_sites(2, grid, 0.4, random)};
  const auto operation = [&](TestTape& tape, const Variables& v) {
    return densify(tape, v[0], upload_sites(tape.context(), 2, grid, dense.inputs));
  };
  const auto plain = [&](const Arrays& a) {
    const Array all = dense.spread(a[0]);
    return tabulate({2, 3, 4, 10}, [&](Index n, Index y, Index x, Index c) {
      return all(0, 0, dense.place(n, c % 2, y, x), c / 2);
    });
  };
  check_operation(
      {{random_array({.width = std::ssize(dense.inputs), .channels = 5}, 1)}, operation, plain});
}

TEST_CASE("sparse sites and windows are checked") {
  TestContext context;
  const auto refused = [&](Index frames, Extent3d grid, const std::vector<VoxelIndex>& sites) {
    return refusal([&] { upload_sites(context, frames, grid, sites); });
  };
  check_mentions(refused(1, {2, 2, 2}, {{0, 1, 0, 0}, {0, 0, 1, 1}}), {"site 1", "sort"});
  check_mentions(refused(1, {2, 2, 2}, {{0, 0, 0, 2}}), {"site 0", "outside"});
  check_mentions(refused(47, {41, 1600, 1408}, {}), {"47 frames", "`batch_size`"});
  const SparseSites none = upload_sites(context, 1, {2, 2, 2}, {});
  check_mentions(refusal([&] { submanifold_pairs(context, none, {3, 2, 3}); }), {"odd"});
  check_mentions(refusal([&] { strided_pairs(context, none, {.padding = {0, 0, 0}}); }),
                 {"smaller than the kernel"});
}

/// The gradients of a sparse network with sync-BN, summed over the ranks, on some of the frames.
Arrays sparse_network_gradients(TestContext& context, CommunicatorRef world, Index first,
                                Index frames) {
  const Extent3d grid{3, 4, 4};
  std::vector<VoxelIndex> sites;
  std::vector<float> features;
  for (Index frame = first; frame < first + frames; ++frame) {
    Random random{RandomKey(frame)};
    for (VoxelIndex site : random_sites(1, grid, std::array{0.7, 0.0, 0.2}[frame], random)) {
      site.frame = static_cast<std::int32_t>(frame - first);
      sites.push_back(site);
      features.insert(features.end(), {static_cast<float>(random.normal()), 1.0F});
    }
  }
  const SparseLevel fine;
  const SparseLevel coarse;
  Sequential net{SubmanifoldConv3d(fine, {.in = 2, .out = 4}), SyncBatchNorm(4), Relu{},
                 SparseConv3d(fine, coarse, {.in = 4, .out = 3}), SyncBatchNorm(3)};
  const Parameters parameters = initialize(context, net);
  fine.activate(upload_sites(context, frames, grid, sites));
  TestTape tape(context, world);
  const Variable rows =
      net(tape, context.upload({.width = std::ssize(sites), .channels = 2}, features));
  const Variable map = densify(tape, rows, coarse.sites());
  const Array upstream = images_of(random_array({3, 2, 2, 6}, 7), first, frames);
  const Gradients gradients =
      all_reduce(world, backpropagate(tape, {{map, upload(context, upstream)}}));
  Arrays all;
  for (const auto& [name, parameter] : parameters) {
    const Tensor& value = parameter.value();
    all.push_back(download(context, parameter.trainable() ? gradients.of(value) : value));
  }
  return all;
}

TEST_CASE("sparse layers with sync-BN give one result on ranks with many, few and no voxels") {
  TestContext context;
  const Arrays whole = sparse_network_gradients(context, {}, 0, 3);
  std::array<Arrays, 3> shares;
  on_ranks(3, [&](TestContext& own, CommunicatorRef world) {
    shares[world.rank()] = sparse_network_gradients(own, world, world.rank(), 1);
  });
  for (const Arrays& share : shares) {
    for (Index i = 0; i < std::ssize(whole); ++i) CHECK(largest_error(share[i], whole[i]) < 1e-5);
  }
}

}  // namespace
}  // namespace encoding::testing
