#include "data/catalog.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <vector>

#include "core/error.h"
#include "core/text.h"
#include "data/dataset.h"
#include "data/download.h"
#include "data/idx.h"

namespace lockstep {
namespace {

struct Split {
  std::string name;
  std::string file_prefix;
  std::string images_sha256;
  std::string labels_sha256;
};

struct Entry {
  std::string name;
  std::string credit;
  std::string url;
  std::vector<std::string> classes;
  std::array<Split, 2> splits;
};

// clang-format off
std::vector<Entry> catalog() {
  return {
    {"mnist", "MNIST, by LeCun, Cortes and Burges (CC BY-SA 3.0)",
     "https://ossci-datasets.s3.amazonaws.com/mnist",
     {"0", "1", "2", "3", "4", "5", "6", "7", "8", "9"},
     {{{"train", "train", "ba891046e6505d7aadcbbe25680a0738ad16aec93bde7f9b65e87a2fc25776db",
                          "65a50cbbf4e906d70832878ad85ccda5333a97f0f4c3dd2ef09a8a9eef7101c5"},
       {"test", "t10k",   "0fa7898d509279e482958e8ce81c8e77db3f2f8254e26661ceb7762c4d494ce7",
                          "ff7bcfd416de33731a308c3f266cc351222c34898ecbeaf847f06e48f7ec33f2"}}}},
    {"fashion-mnist", "Fashion-MNIST, by Xiao, Rasul and Vollgraf of Zalando Research (MIT)",
     "http://fashion-mnist.s3-website.eu-central-1.amazonaws.com",
     {"T-shirt/top", "Trouser", "Pullover", "Dress", "Coat", "Sandal", "Shirt", "Sneaker", "Bag",
      "Ankle boot"},
     {{{"train", "train", "c59f468a2f672dc815687fe0f83887768d799fd8a3f3276145d20f83aa44d888",
                          "bad3541b69d912435c50bb6ba87bec294ff4f6a2e1246121d8633921760443d9"},
       {"test", "t10k",   "5b4141f0afbad91edebe8549f8fcffe087ea10ca49f1dbef5c9a5cd8815ce37b",
                          "0402a96d92fd2663957122ceb108a494c5af83dab82d92729df917d7dec38c34"}}}},
  };
}
// clang-format on

/// Gives verified files. What it downloads lasts as long as it does.
class Source {
 public:
  Source(std::string address, const Path& folder, Console& console)
      : address_(std::move(address)), console_(console) {
    while (address_.size() > 1 && address_.ends_with('/')) address_.pop_back();
    if (address_.find("://") == std::string::npos) return;
    make_directories(folder);
    std::string pattern = folder / "download-XXXXXX";
    if (mkdtemp(pattern.data()) == nullptr) throw_system_error(folder, "cannot write");
    downloads_ = pattern;
  }
  Source(const Source&) = delete;
  Source& operator=(const Source&) = delete;
  ~Source() {
    std::error_code ignored;
    if (!downloads_.empty()) std::filesystem::remove_all(downloads_, ignored);
  }

  Path get(const std::string& file_name, const std::string& sha256) const {
    const std::string origin = address_ + "/" + file_name;
    Path file = origin;
    if (!downloads_.empty()) {
      file = downloads_ / file_name;
      console_.note("Downloading {}", origin);
      download(origin, file);
    }
    check_sha256(file, sha256, origin);
    return file;
  }

 private:
  std::string address_;
  Console& console_;
  Path downloads_;
};

}  // namespace

void get_dataset(const std::string& name, const Path& folder, const std::string& mirror,
                 Console& console) {
  const std::vector<Entry> entries = catalog();
  const auto entry = std::ranges::find(entries, name, &Entry::name);
  if (entry == entries.end()) {
    std::vector<std::string> names(entries.size());
    std::ranges::transform(entries, names.begin(), &Entry::name);
    throw InputError("unknown dataset '{}'{}", name, suggest(name, names));
  }

  console.note("{}", entry->credit);
  for (const Split& split : entry->splits) {
    const Path out = folder / split.name;
    if (std::filesystem::exists(out / "data.mdb")) {
      console.result("{}: already there, {}", out.string(), counted(Dataset(out).size(), "sample"));
      continue;
    }
    const Source source(mirror.empty() ? entry->url : mirror, folder, console);
    const Path images =
        source.get(split.file_prefix + "-images-idx3-ubyte.gz", split.images_sha256);
    const Path labels =
        source.get(split.file_prefix + "-labels-idx1-ubyte.gz", split.labels_sha256);
    const Index samples = create_from_idx(out, images, labels, entry->classes);
    console.result("{}: {}", out.string(), counted(samples, "sample"));
  }
}

}  // namespace lockstep
