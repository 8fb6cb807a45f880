// Usage: one-machine URL MACHINES MACHINE GPUS TIMEOUT
// One machine of a rendezvous, for subnets.sh. It prints what machine 0 handed over.

#include <chrono>
#include <exception>
#include <iostream>
#include <string>
#include <vector>

#include "encoding/comm/rendezvous/hand_over.hpp"

int main(int count, char** values) {
  try {
    const std::vector<std::string> words(values + 1, values + count);
    const encoding::detail::rendezvous::Request request{
        .url = words.at(0),
        .machines = std::stoi(words.at(1)),
        .machine = std::stoi(words.at(2)),
        .gpus = std::stoi(words.at(3)),
        .options = {.timeout = std::chrono::seconds(std::stoi(words.at(4)))}};
    std::cout << hand_over(request, "the id of machine " + words[2]) << '\n';
    return 0;
  } catch (...) {
    return encoding::detail::Failure::of(std::current_exception()).print();
  }
}
