/// The scripting API, made ready for workers by build.rs.
static IMAGE: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/image"));

fn main() {
    ork_runtime::worker::main(IMAGE);
    ork::cli::main();
}
