//! Builds the browser's half (WASM, its loader, the stylesheet) and lists it for the binary to embed.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};

const WASM_TARGET: &str = "wasm32-unknown-unknown";

fn main() -> Result<()> {
    for input in ["app/src", "app/model/src", "frontend", "style", "Cargo.lock"] {
        println!("cargo::rerun-if-changed=../{input}");
    }
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let release = env::var("PROFILE")? == "release";
    let mut listing = String::new();
    let mut embed = |constant: &str, extension: &str, content_type: &str, bytes: &[u8]| -> Result<String> {
        let name =
            format!("runboard-{:016x}.{extension}", BuildHasherDefault::<DefaultHasher>::default().hash_one(bytes));
        let mut compressed = Vec::new();
        let quality = if release { 11 } else { 0 };
        brotli::BrotliCompress(
            &mut &*bytes,
            &mut compressed,
            &brotli::enc::BrotliEncoderParams { quality, ..Default::default() },
        )?;
        let (plain_file, brotli_file) = (out.join(constant), out.join(format!("{constant}.br")));
        fs::write(&plain_file, bytes)?;
        fs::write(&brotli_file, compressed)?;
        listing += &format!(
            "pub static {constant}: Asset = Asset {{ name: {name:?}, content_type: {content_type:?}, \
             plain: include_bytes!({plain_file:?}), brotli: include_bytes!({brotli_file:?}) }};\n"
        );
        Ok(name)
    };

    // Clippy links no binary, so it need not wait for the WASM.
    let (wasm, glue) =
        if env::var_os("CLIPPY_ARGS").is_some() { Default::default() } else { bind(&compile_wasm(&out, release)?)? };
    let wasm_name = embed("WASM", "wasm", "application/wasm", &wasm)?;
    let start = format!(
        "import(import.meta.url).then((glue) => glue.default({{ module_or_path: new URL({wasm_name:?}, import.meta.url) }}));"
    );
    embed("SCRIPT", "js", "text/javascript; charset=utf-8", format!("{glue}\n{start}\n").as_bytes())?;
    embed("STYLESHEET", "css", "text/css; charset=utf-8", stylesheet()?.as_bytes())?;
    embed("ICON", "svg", "image/svg+xml", &fs::read("../style/icon.svg")?)?;
    Ok(fs::write(out.join("assets.rs"), listing)?)
}

fn compile_wasm(out: &Path, release: bool) -> Result<PathBuf> {
    let libraries =
        Command::new(env::var("RUSTC")?).args(["--print", "target-libdir", "--target", WASM_TARGET]).output()?;
    let installed = Path::new(String::from_utf8(libraries.stdout)?.trim()).is_dir();
    ensure!(installed, "Rust's WASM target is missing. Run: rustup target add {WASM_TARGET}");

    // The outer cargo holds the lock on its own directory. OUT_DIR is TARGET/PROFILE/build/PACKAGE/HASH/out.
    let target_dir = out.ancestors().nth(5).context("OUT_DIR is not where cargo puts it")?.join("frontend");
    let profile = if release { "wasm-release" } else { "wasm-dev" };
    // Passed on only if the outer build has it: server and browser must render alike.
    let erased = env::var_os("CARGO_CFG_ERASE_COMPONENTS").is_some();
    let status = Command::new(env::var("CARGO")?)
        .args([
            "build",
            "--locked",
            "--package",
            "runboard-frontend",
            "--target",
            WASM_TARGET,
            "--profile",
            profile,
            "--target-dir",
        ])
        .arg(&target_dir)
        .env("CARGO_ENCODED_RUSTFLAGS", if erased { "--cfg\x1ferase_components" } else { "" })
        .stdout(std::io::stderr())
        .status()?;
    ensure!(status.success(), "the WASM build failed");
    Ok(target_dir.join(WASM_TARGET).join(profile).join("runboard_frontend.wasm"))
}

/// The WASM as browsers load it, and the JavaScript that goes with it.
fn bind(compiled: &Path) -> Result<(Vec<u8>, String)> {
    let mut bindgen = wasm_bindgen_cli_support::Bindgen::new();
    let mut output = bindgen
        .input_path(compiled)
        .web(true)?
        .remove_name_section(true)
        .remove_producers_section(true)
        .generate_output()?;
    Ok((output.wasm_mut().emit_wasm(), output.js().to_owned()))
}

/// Tokens and base rules, then the components in order of name.
fn stylesheet() -> Result<String> {
    let mut files = fs::read_dir("../style")?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    files.retain(|file| file.extension().is_some_and(|extension| extension == "css"));
    files.sort_by_key(|file| {
        (
            ["tokens.css", "base.css", "controls.css"]
                .iter()
                .position(|first| file.ends_with(first))
                .unwrap_or(usize::MAX),
            file.clone(),
        )
    });
    files.iter().map(|file| Ok(fs::read_to_string(file)?)).collect()
}
