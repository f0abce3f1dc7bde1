//! One line for each row. Each names its device and runtime, so that files can be joined.

use std::io::{self, Write};

use crate::Results;

const HEADER: &str = "scenario,path,variant,size,executed,p50_ns,p50_low_ns,p50_high_ns,p90_ns,\
    p99_ns,p999_ns,max_ns,cpu_ns,instructions,clock_error_ns,samples,launches,held,device,target,\
    runtime_version,runtime_path,note,packets,driver_calls";

/// Writes the figures as RFC 4180 CSV. The samples are only in the JSON.
pub fn write_csv(run: &Results, out: &mut dyn Write) -> io::Result<()> {
    let (device, runtime) = (&run.set_up.device, &run.set_up.runtime);
    let kind = if device.is_virtual { "virtual (host costs only)" } else { "hardware" };
    let mut csv = csv::Writer::from_writer(out);
    csv.write_record(HEADER.split(','))?;
    let cell = |figure: Option<f32>| figure.map(|figure| figure.to_string()).unwrap_or_default();
    for row in &run.results {
        let [low, high] = row.p50_interval_ns.map_or([None; 2], |ends| ends.map(Some));
        let size = row.size.map(|size| size.to_string()).unwrap_or_default();
        let mut cells = Vec::from([&row.scenario, &row.path, &row.variant].map(String::clone));
        cells.extend([size, row.executed.to_string()]);
        let times = [row.p50_ns, low, high, row.p90_ns, row.p99_ns, row.p999_ns, row.max_ns];
        let figures = times.into_iter().chain([row.cpu_ns, row.instructions, row.clock_error_ns]);
        cells.extend(figures.map(cell));
        let samples = row.sample_count();
        cells.extend([samples.to_string(), row.launches.to_string(), row.held.to_string()]);
        let (path, note) =
            (runtime.path.to_string_lossy(), row.note.as_deref().unwrap_or_default());
        cells.extend([kind, &device.target, &runtime.version, &path, note].map(String::from));
        cells.extend([row.packets, row.driver_calls].map(cell));
        csv.write_record(cells)?;
    }
    csv.flush()
}
