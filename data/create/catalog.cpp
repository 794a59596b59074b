#include "data/create/catalog.h"

#include <algorithm>
#include <cstdlib>

#include "core/error.h"
#include "core/text.h"
#include "data/create/cifar.h"
#include "data/create/download.h"
#include "data/create/idx.h"
#include "data/dataset.h"

namespace lockstep {
namespace {

// clang-format off
std::vector<PublicDataset> catalog() {
  return {
    {"mnist", "MNIST, by LeCun, Cortes and Burges (CC BY-SA 3.0)",
     "https://ossci-datasets.s3.amazonaws.com/mnist",
     {{"train-images-idx3-ubyte.gz",
       "ba891046e6505d7aadcbbe25680a0738ad16aec93bde7f9b65e87a2fc25776db"},
      {"train-labels-idx1-ubyte.gz",
       "65a50cbbf4e906d70832878ad85ccda5333a97f0f4c3dd2ef09a8a9eef7101c5"},
      {"t10k-images-idx3-ubyte.gz",
       "0fa7898d509279e482958e8ce81c8e77db3f2f8254e26661ceb7762c4d494ce7"},
      {"t10k-labels-idx1-ubyte.gz",
       "ff7bcfd416de33731a308c3f266cc351222c34898ecbeaf847f06e48f7ec33f2"}},
     {"0", "1", "2", "3", "4", "5", "6", "7", "8", "9"}},
    {"fashion-mnist", "Fashion-MNIST, by Xiao, Rasul and Vollgraf of Zalando Research (MIT)",
     "http://fashion-mnist.s3-website.eu-central-1.amazonaws.com",
     {{"train-images-idx3-ubyte.gz",
       "c59f468a2f672dc815687fe0f83887768d799fd8a3f3276145d20f83aa44d888"},
      {"train-labels-idx1-ubyte.gz",
       "bad3541b69d912435c50bb6ba87bec294ff4f6a2e1246121d8633921760443d9"},
      {"t10k-images-idx3-ubyte.gz",
       "5b4141f0afbad91edebe8549f8fcffe087ea10ca49f1dbef5c9a5cd8815ce37b"},
      {"t10k-labels-idx1-ubyte.gz",
       "0402a96d92fd2663957122ceb108a494c5af83dab82d92729df917d7dec38c34"}},
     {"T-shirt/top", "Trouser", "Pullover", "Dress", "Coat", "Sandal", "Shirt", "Sneaker", "Bag",
      "Ankle boot"}},
    {"cifar10", "CIFAR-10, by Krizhevsky, Nair and Hinton", "https://www.cs.toronto.edu/~kriz",
     {{"cifar-10-binary.tar.gz",
       "c4a38c50a1bc5f3a1c5537f2155ab9d68f9f25eb1ed8d9ddda3db29a59bca1dd"}}},
  };
}
// clang-format on

/// Gives verified files. What it downloads or unpacks lasts as long as it does.
class Publisher {
 public:
  Publisher(std::string address, Path folder, Console& console)
      : address_(std::move(address)), folder_(std::move(folder)), console_(console) {
    while (address_.size() > 1 && address_.ends_with('/')) address_.pop_back();
  }
  Publisher(const Publisher&) = delete;
  Publisher& operator=(const Publisher&) = delete;
  ~Publisher() {
    std::error_code ignored;
    if (!scratch_.empty()) std::filesystem::remove_all(scratch_, ignored);
  }

  Path get(const PublicDataset::File& wanted) {
    const std::string origin = address_ + "/" + wanted.name;
    Path file = origin;
    if (address_.contains("://")) {
      file = scratch() / wanted.name;
      console_.note("Downloading {}", origin);
      download(origin, file);
    }
    check_sha256(file, wanted.sha256, origin);
    return file;
  }

  /// The folder that holds what is in the one archive.
  Path unpacked(const PublicDataset::File& archive) {
    if (!std::exchange(unpacked_, true)) unpack(get(archive), scratch());
    return scratch_;
  }

 private:
  Path scratch() {
    if (!scratch_.empty()) return scratch_;
    make_directories(folder_);
    std::string pattern = folder_ / "download-XXXXXX";
    if (mkdtemp(pattern.data()) == nullptr) throw_system_error(folder_, "cannot write");
    return scratch_ = pattern;
  }

  std::string address_;
  Path folder_;
  Console& console_;
  Path scratch_;
  bool unpacked_ = false;
};

Index create_split(const PublicDataset& dataset, bool training, const Path& out,
                   Publisher& publisher) {
  if (dataset.files.size() > 1) {
    const Path images = publisher.get(dataset.files[training ? 0 : 2]);
    return create_from_idx(out, images, publisher.get(dataset.files[training ? 1 : 3]),
                           dataset.classes);
  }
  const Path batches = publisher.unpacked(dataset.files[0]) / "cifar-10-batches-bin";
  if (!training) return create_from_cifar(out, {batches / "test_batch.bin"});
  std::vector<Path> files;
  for (int i = 1; i <= 5; ++i) files.push_back(batches / fmt::format("data_batch_{}.bin", i));
  return create_from_cifar(out, files);
}

}  // namespace

PublicDataset find_public_dataset(const std::string& name) {
  std::vector<std::string> names;
  for (const PublicDataset& dataset : catalog()) {
    if (dataset.name == name) return dataset;
    names.push_back(dataset.name);
  }
  throw InputError("unknown dataset '{}'{}", name, suggest(name, names));
}

void get_dataset(const PublicDataset& dataset, const Path& folder, const std::string& mirror,
                 Console& console) {
  console.note("{}", dataset.credit);
  Publisher publisher(mirror.empty() ? dataset.url : mirror, folder, console);
  for (const bool training : {true, false}) {
    const Path out = folder / (training ? "train" : "test");
    if (std::filesystem::exists(out / "data.mdb")) {
      console.result("{}: already there, {}", out.string(), counted(Dataset(out).size(), "sample"));
    } else {
      console.result("{}: {}", out.string(),
                     counted(create_split(dataset, training, out, publisher), "sample"));
    }
  }
}

}  // namespace lockstep
