// Runs a kernel on each picture of a batch, which is a layer of the grid.
template <typename Arguments, int Count>
struct Batch {
  Arguments first;
  long long apart[Count];  // for each address in the arguments, from one picture to the next
};

template <typename Arguments, void (*Kernel)(Arguments), int... Offsets>
__global__ void __launch_bounds__(Arguments::threads, Arguments::resident) for_each_picture(const Batch<Arguments, sizeof...(Offsets)> batch) {
  Arguments own = batch.first;
  auto move = [&](int offset, long long apart) {
    char *place = reinterpret_cast<char*>(&own) + offset, *address;
    memcpy(&address, place, sizeof address);
    address += blockIdx.z * apart;
    memcpy(place, &address, sizeof address);
  };
  int index = 0;
  (move(Offsets, batch.apart[index++]), ...);
  Kernel(own);
}
