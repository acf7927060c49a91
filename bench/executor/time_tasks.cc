// Times Taskflow or oneTBB's flow graph on empty tasks, and prints the ns of one run. Each line of
// the file is a task, and lists the earlier tasks that it waits for.
//
//   time_tasks taskflow|tbb FILE THREADS
//   time_tasks                              prints the versions
#include "timing.h"

#include <deque>
#include <fstream>
#include <iostream>
#include <sstream>
#include <taskflow/taskflow.hpp>
#include <tbb/flow_graph.h>
#include <tbb/global_control.h>
#include <tbb/version.h>

using Tasks = std::vector<std::vector<size_t>>;

template <typename Run> static double time_of(Run run) {
    return median_ns([](void *context) { (*static_cast<Run *>(context))(); }, &run);
}

static double time_taskflow(const Tasks &tasks, size_t threads) {
    tf::Executor executor(threads);
    tf::Taskflow flow;
    std::vector<tf::Task> nodes;
    for (const auto &predecessors : tasks) {
        nodes.push_back(flow.emplace([] {}));
        for (size_t predecessor : predecessors) {
            nodes[predecessor].precede(nodes.back());
        }
    }
    return time_of([&] { executor.run(flow).wait(); });
}

static double time_tbb(const Tasks &tasks, size_t threads) {
    using namespace tbb::flow;
    tbb::global_control limit(tbb::global_control::max_allowed_parallelism, threads);
    graph flow;
    std::deque<continue_node<continue_msg>> nodes;
    for (const auto &predecessors : tasks) {
        nodes.emplace_back(flow, [](const continue_msg &) noexcept { return continue_msg(); });
        for (size_t predecessor : predecessors) {
            make_edge(nodes[predecessor], nodes.back());
        }
    }
    return time_of([&] {
        nodes.front().try_put(continue_msg());
        flow.wait_for_all();
    });
}

int main(int count, char **arguments) {
    if (count != 4) {
        std::cout << "Taskflow " << tf::version() << ", oneTBB " << TBB_runtime_version() << '\n';
        return 0;
    }
    Tasks tasks;
    std::ifstream file(arguments[2]);
    for (std::string line; std::getline(file, line);) {
        std::istringstream words(line);
        tasks.emplace_back(std::istream_iterator<size_t>(words), std::istream_iterator<size_t>());
    }
    size_t threads = std::stoul(arguments[3]);
    std::cout << (std::string(arguments[1]) == "tbb" ? time_tbb(tasks, threads)
                                                     : time_taskflow(tasks, threads))
              << '\n';
}
