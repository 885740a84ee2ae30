// stencilc devices
#include "driver/cli/cli.h"

static void add_device(void *context, const DeviceInfo *device) {
    Json *json = &((Cli *)context)->json;
    json_open_object(json, NULL);
    json_integer(json, "number", device->number);
    json_string(json, "name", device->name);
    json_string(json, "driver", device->driver);
    json_bool(json, "is_gpu", device_is_gpu(device));
    json_integer(json, "compute_units", device->limits.compute_units);
    json_integer(json, "memory_bytes", device->memory_bytes);
    json_integer(json, "shared_bytes", device->limits.shared_bytes);
    json_bool(json, "has_f64", device->has_f64);
    json_string(json, "inexact", device->inexact);
    json_string(json, "unusable", device->unusable);
    json_close(json);
}

static void print_device(void *context, const DeviceInfo *device) {
    (void)context;
    printf("%-7s %d  %s\n           ", backend_name(device->backend), device->number, device->name);
    if (device->threads)
        printf("%s", phrase_count(device->threads, "thread", "threads").text);
    else
        printf("%s with %s", device_is_gpu(device) ? "GPU" : "CPU",
               phrase_count(device->limits.compute_units, "compute unit", "compute units").text);
    printf(", %s%s%s%s\n", phrase_bytes((double)device->memory_bytes).text, device->has_f64 ? "" : ", no f64",
           *device->driver ? "; " : "", device->driver);
    if (device->unusable) printf("           it cannot be used: %s\n", device->unusable);
    if (device->inexact) printf("           its bits may differ from the others': %s\n", device->inexact);
}

static void add_backend(Cli *cli, Backend backend) {
    Json *json = &cli->json;
    json_open_object(json, NULL);
    json_string(json, "backend", backend_name(backend));
    json_open_array(json, "devices");
    bool available = device_list(backend, add_device, cli, &cli->error);
    json_close(json);
    json_bool(json, "available", available);
    json_string(json, "reason", available ? NULL : cli->error.message);
    json_close(json);
}

static bool list_devices(Cli *cli) {
    if (cli->options.json) json_open_array(&cli->json, "backends");
    for (Backend backend = BACKEND_REF; backend < BACKEND_COUNT; backend++) {
        if (cli->options.json)
            add_backend(cli, backend);
        else if (!device_list(backend, print_device, cli, &cli->error))
            printf("%-7s -  unavailable: %s\n", backend_name(backend), cli->error.message);
    }
    if (cli->options.json) json_close(&cli->json);
    return true;
}

const Command devices_command = {
    .name = "devices",
    .bit = COMMAND_DEVICES,
    .summary = "list the back ends and their devices",
    .details = "Lists each back end's devices with the numbers that --device takes, or says why it has none.",
    .run = list_devices,
};
