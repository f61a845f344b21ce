//! A company's network: a private CA, and a SOCKS proxy.

use crate::fake::model::FakeModel;
use crate::scene::{REPOSITORY, Scene, script};
use crate::support::{Run, TestEnv};
use std::sync::{Arc, Mutex};
use tokio::io::{AsyncReadExt, AsyncWriteExt, copy_bidirectional};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};

/// Names that no resolver knows, so only the proxy leads to them.
const FORGE: &str = "forge.invalid";
const MODELS: &str = "models.invalid";

/// Leaves the CA's certificate in ca.pem.
fn certified(env: &TestEnv) -> TlsAcceptor {
    let request = |arguments: &str| {
        let usual = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2";
        env.command("openssl")
            .args(format!("{usual} {arguments}").split(' '))
            .exits(0)
    };
    request("-subj /CN=ca -keyout ca.key -out ca.pem");
    request(&format!(
        "-subj /CN=server -keyout server.key -out server.pem -CA ca.pem -CAkey ca.key \
         -addext basicConstraints=CA:FALSE -addext subjectAltName=DNS:{FORGE},DNS:{MODELS}"
    ));
    let certificate = CertificateDer::from_pem_file(env.path("server.pem")).unwrap();
    let key = PrivateKeyDer::from_pem_file(env.path("server.key")).unwrap();
    let provider = tokio_rustls::rustls::crypto::aws_lc_rs::default_provider();
    let builder = ServerConfig::builder_with_provider(provider.into())
        .with_safe_default_protocol_versions()
        .unwrap();
    Arc::new(
        builder
            .with_no_client_auth()
            .with_single_cert(vec![certificate], key)
            .unwrap(),
    )
    .into()
}

/// SOCKS 5 with no login. Returns the name that the client asks for.
async fn greet(client: &mut TcpStream) -> std::io::Result<String> {
    let mut bytes = [0; 260];
    client.read_exact(&mut bytes[..2]).await?;
    let methods = usize::from(bytes[1]);
    client.read_exact(&mut bytes[..methods]).await?;
    client.write_all(&[5, 0]).await?;
    client.read_exact(&mut bytes[..5]).await?;
    let length = usize::from(bytes[4]);
    client.read_exact(&mut bytes[..length + 2]).await?;
    client.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]).await?;
    Ok(String::from_utf8_lossy(&bytes[..length]).into())
}

#[test]
fn one_ca_and_one_socks_proxy_serve_git_the_api_and_the_model() {
    let (mut scene, model) = (Scene::two_hunks(), FakeModel::start(script(&[])));
    let (runtime, tls) = (
        tokio::runtime::Runtime::new().unwrap(),
        certified(&scene.env),
    );
    let proxy = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
    scene.env.set(
        "ALL_PROXY",
        format!("socks5h://{}", proxy.local_addr().unwrap()),
    );
    let fakes = [scene.github.url(), model.url()].map(|url| url.replace("http://", ""));
    let names = Arc::new(Mutex::new(Vec::new()));
    let asked_for = names.clone();
    runtime.spawn(async move {
        while let Ok((mut client, _)) = proxy.accept().await {
            let (tls, fakes, names) = (tls.clone(), fakes.clone(), asked_for.clone());
            tokio::spawn(async move {
                let name = greet(&mut client).await?;
                let mut fake = TcpStream::connect(&fakes[usize::from(name == MODELS)]).await?;
                names.lock().unwrap().push(name);
                copy_bidirectional(&mut tls.accept(client).await?, &mut fake).await
            });
        }
    });

    ["GITHUB_API_URL", "GITHUB_GRAPHQL_URL"]
        .iter()
        .for_each(|name| scene.env.unset(name));
    scene
        .env
        .set("GITHUB_SERVER_URL", format!("https://{FORGE}"));
    scene
        .env
        .set("LOCAL_MODEL_URL", format!("https://{MODELS}/local/v1"));
    scene.env.set("SSL_CERT_FILE", "ca.pem");
    scene
        .env
        .host(&[
            "review",
            &format!("{REPOSITORY}#17"),
            "--model",
            "local/fake",
        ])
        .exits(0);
    scene.pull.pending();
    assert!(
        [FORGE, MODELS]
            .iter()
            .all(|name| names.lock().unwrap().contains(&name.to_string()))
    );
}
